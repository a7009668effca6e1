//! Work is paid for as it is done, so the usual costs little and the worst is stopped.

use nodewise_template::{Meter, Regex, Template, Value};

use crate::{element, map, render};

fn kernel_options(count: usize) -> Value {
    let names = (1..count).map(|number| format!("MLX5_SOME_OPTION_{number}")).chain(["NVME_TCP".to_owned()]);
    map([("kernel", map([("config", Value::list(names.map(|name| element(&[("Name", &name)]))))]))])
}

#[test]
fn ordinary_searches_over_all_kernel_options_fit() {
    let data = kernel_options(9000);
    for function in ["regexMatch", "regexFind"] {
        let test = format!(r#"{function} "^(NVME|VFIO|MLX5|INFINIBAND)_(CORE|PCI|TCP)$" .Name"#);
        let source = "{{range .kernel.config}}{{if @}}{{.Name}}{{end}}{{end}}".replace('@', &test);
        let meter = Meter::new(15_000_000);
        assert_eq!(Template::parse(&source).unwrap().render_within(&data, &meter).unwrap(), "NVME_TCP");
    }
}

#[test]
fn a_long_list_can_be_built_with_append() {
    let source = "{{$l := list}}{{range .kernel.config}}{{$l = append $l .Name}}{{end}}{{len $l}} {{last $l}}";
    assert_eq!(Template::parse(source).unwrap().render(&kernel_options(2000)).unwrap(), "2000 NVME_TCP");
}

#[test]
fn only_lists_that_are_gone_give_their_memory_back() {
    let source = |kept| "{{$l := list}}{{range 8}}{{$l = list @ (until 99999)}}{{end}}".replace('@', kept);
    assert_eq!(render(&source("1")).unwrap(), "");
    assert!(render(&source("$l")).unwrap_err().cause().contains("too much memory"));
}

#[test]
fn a_search_stops_when_the_steps_run_out() {
    let regex = Regex::new(&("(?:[A-Z_0-9]?){1000}".repeat(3) + "x")).unwrap();
    let meter = Meter::new(1_000_000);
    assert_eq!(regex.is_match_within("Ax", &meter), Ok(true));
    assert!(regex.is_match_within(&"A".repeat(1 << 20), &meter).is_err());
    assert_eq!(meter.left(), 0);
}

#[test]
fn what_a_search_costs_does_not_depend_on_earlier_ones() {
    let (regex, other) = (Regex::new("(a|b)*a(a|b){5}c").unwrap(), Regex::new("(b?){50}a").unwrap());
    let cost = |meter: &Meter, text: &str| {
        let before = meter.spent();
        (regex.is_match_within(text, meter), meter.spent() - before)
    };
    let (mut random, used) = (fastrand::Rng::with_seed(1), Meter::new(usize::MAX));
    for _ in 0..200 {
        let text: String = (0..20).map(|_| random.choice(['a', 'a', 'b', 'b', 'c']).unwrap()).collect();
        assert_eq!(other.is_match_within(&text, &used), Ok(text.contains('a')));
        assert_eq!(cost(&used, &text), cost(&Meter::new(usize::MAX), &text), "{text}");
    }
}

#[test]
fn a_render_pays_whether_or_not_it_fails() {
    let cost = |source: &str, limit| {
        let meter = Meter::new(limit);
        (Template::parse(source).unwrap().render_within(&Value::Nil, &meter).is_ok(), meter.spent())
    };
    assert_eq!(cost("{{range 999999999999}}{{end}}", 5000), (false, 5000));
    assert_eq!(cost(&"x".repeat(6000), 5000), (false, 5000));
    assert!(matches!(cost(r#"{{range 100}}{{end}}{{fail "a"}}"#, usize::MAX), (false, 4000..5000)));
    assert!(matches!(cost("{{until 999999}}", usize::MAX), (false, 2_000_000..)));
}

fn random_pattern(random: &mut fastrand::Rng, depth: usize) -> String {
    if depth == 0 {
        return random.choice(["a", "b", "ab", "é", ".", "[^a]", "[acé]", "^", "$", "(?m:^)", ""]).unwrap().to_owned();
    }
    let shape = random.choice(["@#", "@#", "(@|#)", "(@)*#", "(@)+?#", "@(#)?", "(?:@|#){1,2}", "(@)*?", "(@|#)+"]);
    let [one, other] = [(); 2].map(|()| random_pattern(random, depth - 1));
    shape.unwrap().replace('@', &one).replace('#', &other)
}

#[test]
fn searches_agree_with_the_regex_crate() {
    let mut random = fastrand::Rng::with_seed(2);
    let template = Template::parse(r#"{{regexReplaceAll .pattern .text "<$0,$1,$2,$3>"}}"#).unwrap();
    for _ in 0..200 {
        let pattern = random_pattern(&mut random, 2);
        let (ours, theirs) = (Regex::new(&pattern).unwrap(), regex_automata::meta::Regex::new(&pattern).unwrap());
        for length in [0, 2, 4, 7] {
            let text: String = (0..length).map(|_| random.choice(['a', 'a', 'b', 'é', '\n']).unwrap()).collect();
            assert_eq!(ours.is_match(&text), theirs.is_match(&text), "{pattern} {text:?}");
            let (mut expected, mut done) = (String::new(), 0);
            for groups in theirs.captures_iter(&text) {
                let whole = groups.get_match().unwrap();
                expected += &text[done..whole.start()];
                groups.interpolate_string_into(&text, "<$0,$1,$2,$3>", &mut expected);
                done = whole.end();
            }
            let actual = template.render(&element(&[("pattern", &pattern), ("text", &text)])).unwrap();
            assert_eq!(actual, expected + &text[done..], "{pattern} {text:?}");
        }
    }
}
