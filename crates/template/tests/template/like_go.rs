//! The cases of `like_go.txt`.

use nodewise_template::Template;

use crate::features;

fn cases() -> Vec<[&'static str; 2]> {
    let lines = include_str!("like_go.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.collect::<Vec<_>>().as_chunks().0.to_vec()
}

#[test]
fn templates_give_what_go_gives() {
    let (cases, data) = (cases(), features());
    assert!(cases.len() > 100);
    for [source, expected] in cases {
        let outcome = match Template::parse(source).map(|template| template.render(&data)) {
            Ok(Ok(output)) => format!("= {}", output.replace('\n', "⏎")),
            Ok(Err(_)) => "fails to render".to_owned(),
            Err(_) => "fails to parse".to_owned(),
        };
        assert_eq!(outcome.trim_end(), expected.trim_start(), "{source}");
    }
}

#[test]
fn damaged_templates_give_a_result_or_one_line() {
    let (cases, data) = (cases(), features());
    let mut random = fastrand::Rng::with_seed(1);
    let scraps = ["", "é", "-1", "9223372036854775807", " nil ", "\n", "(", "|", "\\", "%", "$", "\""];
    let mut rendered = 0;
    for _ in 0..1500 {
        let mut source = cases[random.usize(..cases.len())][0].to_owned();
        let start = source.floor_char_boundary(random.usize(..source.len()));
        let end = source.floor_char_boundary(start + random.usize(..3));
        source.replace_range(start..end, scraps[random.usize(..scraps.len())]);
        match Template::parse(&source).and_then(|template| template.render(&data)) {
            Ok(_) => rendered += 1,
            Err(error) => assert!(!error.to_string().contains('\n') && error.line() <= 2, "{source}: {error}"),
        }
    }
    assert!(rendered > 100, "{rendered}");
}
