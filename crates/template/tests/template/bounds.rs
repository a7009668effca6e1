//! Templates that would take too much. Test threads have a stack of 2 MiB, as a daemon's do.

use std::sync::Arc;

use nodewise_template::{Template, Value};

use crate::{assert_fails, element, map, render};

/// Uses up most of the steps at little real cost, so that a loop after it meets the bound soon.
const SPEND: &str = r#"{{$_ := repeat 1000 (repeat 1000 "x")}}{{range 6}}{{if len $_}}{{end}}{{end}}"#;

#[test]
fn many_devices_fit() {
    let device = |number: u32| element(&[("name", &format!("Virtual Function {number}")), ("vendor", "8086")]);
    let data = map([("pci", map([("device", Value::list((0..5000).map(device)))]))]);
    let source = r#"{{$seen := dict}}{{range $i, $d := .pci.device}}
        {{- if and (eq .vendor "8086") (regexMatch `\d+$` .name)}}
        {{- printf "%s-%04d" (.name | lower | replace " " "-" | trunc 40) $i}}={{index . "class" | default "none"}}
        {{- $_ := set $seen .name true}}
{{end}}{{end}}{{keys $seen | uniq | sortAlpha | len}}"#;
    let output = Template::parse(source).unwrap().render(&data).unwrap();
    assert!(output.ends_with("virtual-function-4999-4999=none\n5000"));
}

#[test]
fn the_source_is_bounded() {
    assert_eq!(render(&"x".repeat(65_536)).unwrap().len(), 65_536);
    assert_fails(&"x".repeat(65_537), "65536");
}

#[test]
fn nesting_is_bounded_but_chains_are_not() {
    let parentheses = |depth| format!("{{{{{}1{}}}}}", "print (".repeat(depth), ")".repeat(depth));
    assert_eq!(render(&parentheses(50)).unwrap(), "1");
    assert_fails(&parentheses(51), "nested more than 50");
    for opening in ["{{if 1}}", "{{range 1}}", r#"{{block "b" .}}"#] {
        assert_fails(&opening.repeat(3000), "nested more than 50");
    }
    assert_eq!(render(&format!("{{{{if 0}}}}{}{{{{else}}}}z{{{{end}}}}", "{{else if 0}}".repeat(3000))).unwrap(), "z");
    assert_eq!(render(&format!("{{{{1{}}}}}", "|not".repeat(5000))).unwrap(), "true");
}

#[test]
fn recursion_ends() {
    assert_fails(r#"{{define "r"}}{{template "r"}}{{end}}{{template "r"}}"#, "nested more than 200");
    let forks = r#"{{define "f"}}{{if .}}{{template "f" sub . 1}}{{template "f" sub . 1}}{{end}}{{end}}"#;
    assert_fails(&format!(r#"{SPEND}{forks}{{{{template "f" 60}}}}"#), "too much work");
}

#[test]
fn the_deepest_work_fits_the_stack_at_the_deepest_call() {
    let pattern = format!("{}a{}", "(b|c".repeat(64), ")*".repeat(64));
    let json = format!("{}1{}", r#"{"a":"#.repeat(100), "}".repeat(100));
    let work = format!("and (regexMatch `{pattern}` ``) (fromJson `{json}` | deepCopy | merge dict | toJson | len)");
    let deepest = format!("{{{{{}{work}{}}}}}", "print (".repeat(47), ")".repeat(47));
    let source = r#"{{define "r"}}{{if .}}{{template "r" sub . 1}}{{else}}@{{end}}{{end}}{{template "r" 74}}"#;
    assert_eq!(render(&source.replace('@', &deepest)).unwrap(), "601");
}

#[test]
fn one_call_cannot_make_something_huge() {
    for (call, cause) in [
        ("until 9223372036854775807", "too many items"),
        ("untilStep 0 -999999999999 -1", "too many items"),
        ("seq 999999999999", "too many items"),
        (r#"splitList "" (repeat 200000 "a")"#, "too many items"),
        (r#"repeat 9223372036854775807 "abc""#, "too much text"),
        (r#"indent 999999999999 "a""#, "too much text"),
        (r#"replace "" (repeat 9999 "a") (repeat 9999 "a")"#, "too much text"),
        (r#"join (repeat 9999 "a") (until 9999)"#, "too much text"),
        (r#"wrapWith 1 (repeat 9999 "a") (repeat 9999 "a")"#, "too much text"),
        (r#"regexReplaceAll "a" (repeat 999 "a") (repeat 9999 "a")"#, "too much text"),
        (r#"printf "%999999d" (until 9999)"#, "too much text"),
        (r#"printf "%999999999d" 1"#, "a width or a precision"),
        (r#"printf "%.99999f" 1.0"#, "precision"),
        (r#"regexMatch `\pL{1000}` """#, "too large"),
        (r#"regexFind (repeat 999 "(.)") """#, "too large"),
        (r#"trimAll (repeat 99999 "a") (repeat 99999 "a")"#, "too much work"),
    ] {
        assert_fails(&format!("{{{{{call}}}}}"), cause);
    }
}

#[test]
fn loops_end() {
    for (body, cause) in [
        ("", "too much work"),
        ("{{range 999999}}{{end}}", "too much work"),
        (r#"{{regexMatch (print "a" .) ""}}"#, "too much work"),
        (r#"{{regexMatch (print "(" .) ""}}"#, "too much work"),
        ("{{$l = append $l .}}", "too much work"),
        (r#"{{regexMatch "(a|b){1000}c" (repeat 999 "a")}}"#, "too much work"),
        (r#"{{regexFindAll "a*b|a" (repeat 999 "a") -1}}"#, "too much work"),
    ] {
        assert_fails(&format!("{SPEND}{{{{$l := list}}}}{{{{range 999999999999}}}}{body}{{{{end}}}}"), cause);
    }
}

#[test]
fn growth_ends() {
    for (body, cause) in [
        ("{{$s = print $s $s}}", "too much text"),
        ("{{$l = concat $l $l}}", "too many items"),
        (r#"{{repeat 9999 "a"}}"#, "too much text"),
        (r#"{{$s = repeat 1000 (repeat 1000 "a")}}"#, "too much memory"),
    ] {
        assert_fails(&format!(r#"{{{{$s := "a"}}}}{{{{$l := list 1}}}}{{{{range 999999}}}}{body}{{{{end}}}}"#), cause);
    }
}

#[test]
fn walks_over_shared_and_deep_values_end() {
    let shared = "{{$v := list}}{{range 60}}{{$v = list $v $v}}{{end}}";
    let deep = r#"{{$v := list}}{{range 200}}{{$v = dict "a" $v}}{{end}}"#;
    for walk in ["{{$v}}", "{{toJson $v}}", "{{deepCopy $v}}", "{{deepEqual $v $v}}", r#"{{set dict "a" $v}}"#] {
        assert_fails(&format!("{SPEND}{shared}{walk}"), "too much work");
        assert_fails(&format!("{deep}{walk}"), "nested more than 100");
    }
    assert_fails(&format!("{deep}{{{{merge $v $v}}}}"), "nested more than 100");
    assert_fails(r#"{{fromJson (print (repeat 999 "[") (repeat 999 "]"))}}"#, "nested more than 100");
}

#[test]
fn deep_values_are_dropped_without_recursion() {
    assert_eq!(render("{{$v := 1}}{{range 30000}}{{$v = list $v}}{{end}}{{len $v}}").unwrap(), "1");
    let chain = r#"{{$top := dict}}{{$d := $top}}{{range 10000}}{{$d = (set $d "a" dict).a}}{{end}}{{len $top}}"#;
    assert_eq!(render(chain).unwrap(), "1");
    let data = (0..30_000).fold(Value::from("a"), |inner, _| map([("a", inner)]));
    assert!(Template::parse("{{.}}").unwrap().render(&data).is_err());
}

#[test]
fn a_dict_cannot_hold_itself_so_nothing_leaks() {
    let witness = Arc::<str>::from("data");
    for cycle in [
        r#"set $d "a" $d"#,
        r#"set $d "a" (chunk 1 (list $d))"#,
        r#"set $d.inner "a" (dict "b" $d)"#,
        r#"merge $d (dict "a" $d)"#,
        r#"mergeOverwrite $d (dict "inner" (dict "a" (list $d)))"#,
    ] {
        let template = Template::parse(&format!(r#"{{{{$d := dict "inner" (dict "x" .)}}}}{{{{{cycle}}}}}"#)).unwrap();
        let error = template.render(&Value::String(witness.clone())).unwrap_err();
        assert!(error.cause().contains("cannot hold itself"), "{cycle}: {error}");
        assert_eq!(Arc::strong_count(&witness), 1, "{cycle}");
    }
}
