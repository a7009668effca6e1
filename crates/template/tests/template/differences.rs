//! Where the result is not Go's, or Go has no single one.

use nodewise_template::{Template, TemplateError, Value};

use crate::{assert_fails, element, render};

#[test]
fn errors_name_the_line_and_the_cause() {
    let message = |source| render(source).unwrap_err().to_string();
    assert_eq!(
        message("a\n{{/*\n*/}}{{if 1 -}}\n\n{{.usb}}{{end}}"),
        r#"template line 5: map has no entry for key "usb""#
    );
    assert_eq!(
        message("{{if 0}}\n{{else if upper 1}}{{end}}"),
        "template line 2: upper: argument 1 must be a string, not int"
    );
    assert_eq!(message("\n{{print\n$x}}"), "template line 3: undefined variable $x");
    assert_eq!(message(r#"{{fail "a\nb"}}"#), "template line 1: fail: a b");
    assert!(message(r#"{{fail (repeat 9999 "a")}}"#).len() < 400);
}

#[test]
fn a_missing_function_is_named_when_parsing() {
    let cause =
        |name| Template::parse(&format!("{{{{if 0}}}}{{{{{name}}}}}{{{{end}}}}")).unwrap_err().cause().to_owned();
    assert_eq!(cause("uuidv4"), r#"Sprig's function "uuidv4" is left out because it is not deterministic"#);
    assert_eq!(cause("urlParse"), r#"Sprig's function "urlParse" is not supported"#);
    assert_eq!(cause("toYaml"), r#"function "toYaml" is not defined"#);
}

#[test]
fn keys_and_values_are_sorted() {
    let output = render(r#"{{$d := dict "c" 1 "a" 2 "b" 3}}{{keys $d (dict "0" 0)}} {{values $d}}"#);
    assert_eq!(output.unwrap(), "[a b c 0] [2 3 1]");
}

#[test]
fn dict_functions_read_the_data_but_never_change_it() {
    let output =
        render(r#"{{range .pci.device}}{{hasKey . "vfs"}} {{end}}{{keys .}} {{merge dict (first .cpu.cpuid)}}"#);
    assert_eq!(output.unwrap(), "false true false [cpu kernel pci] map[Name:AVX]");
    assert_fails(r#"{{merge (dict "a" .cpu) (dict "a" (dict "b" 1))}}"#, "only a dict can be changed");
}

#[test]
fn garbage_is_an_error() {
    assert_fails(r#"{{trunc 1 "é"}}"#, "UTF-8");
    assert_fails(r#"{{"\xff"}}"#, "UTF-8");
    assert_fails(r#"{{b64dec "?"}}"#, "b64dec");
    assert_fails(r#"{{printf "%d" (semver "1")}}"#, "not supported");
}

#[test]
fn the_last_of_equal_keys_counts() {
    let template = Template::parse("{{.}}").unwrap();
    assert_eq!(template.render(&element(&[("b", "1"), ("a", "2"), ("b", "3")])).unwrap(), "map[a:2 b:3]");
}

#[test]
fn a_template_keeps_nothing_between_renders_on_any_thread() {
    let template = Template::parse("{{$d := dict}}{{$_ := set $d . 1}}{{$d}}").unwrap();
    let on_thread = |data: Value| -> Result<String, TemplateError> {
        std::thread::scope(|scope| scope.spawn(|| template.render(&data)).join().unwrap())
    };
    assert_eq!(on_thread("a".into()).unwrap(), "map[a:1]");
    assert_eq!(on_thread("b".into()).unwrap(), "map[b:1]");
}
