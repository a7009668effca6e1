use super::*;

fn arguments(unit: &str, variables: &str) -> Option<Vec<String>> {
    let mut service = Service::default();
    service.apply(unit);
    expand_command(service.command().unwrap(), &environment::parse_file(variables).into_iter().collect())
}

#[test]
fn a_command_is_read_as_systemd_reads_it() {
    let unit = "[Unit]\nExecStart=/no\n[Service]\nExecStart=/old\nExecStart=\n ExecStart = -@/bin/kubelet name \\\n\
                # a comment\n  --a 'b c' \"--d=${ONE}$$\" \\\n $MANY $UNSET 5%% 9%\n[Install]\nExecStart=/no\n";
    let variables = "# ONE=no\nONE=x y  \n\nMANY=\"--e \\\n '--f=g h'\"\n";
    assert_eq!(arguments(unit, variables).unwrap(), ["--a", "b c", "--d=x y$", "--e", "--f=g h", "5%", "9%"]);
    assert_eq!(arguments("[Service]\nExecStart=:/kubelet $ONE", variables).unwrap(), ["$ONE"]);
}

#[test]
fn what_only_systemd_knows_is_not_guessed() {
    for command in ["/kubelet --name=%H", "/kubelet 'open", r"/kubelet \u00fc", "/kubelet ${A:-b}"] {
        assert_eq!(arguments(&format!("[Service]\nExecStart={command}"), ""), None, "{command}");
    }
}

#[test]
fn any_text_stays_one_argument() {
    let pieces = [
        " ", "\"", "'", "%", "%n", "$", "$A", "${A}", ";", " ; ", "\\", "\\x41", "\n", "\r", "\t", "#", "a", "ü",
        "\u{2028}",
    ];
    let mut random = fastrand::Rng::with_seed(6);
    for _ in 0..500 {
        let mut text = || (0..random.usize(..8)).map(|_| pieces[random.usize(..pieces.len())]).collect::<String>();
        let wanted = [text(), text(), text()];
        let words: Vec<_> = wanted.iter().map(|argument| quote(argument)).collect();
        assert!(words.concat().bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        let mut service = Service::default();
        service.apply(&format!("[Service]\nExecStart=/hub {}\nRestart=always\n", words.join(" \\\n  ")));
        let [command] = &*service.commands else { panic!("{wanted:?}") };
        assert_eq!(expand_command(command, &[("A".into(), "expanded".into())].into()).unwrap(), wanted);
    }
}
