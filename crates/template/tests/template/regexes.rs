//! Patterns whose meaning was confirmed with Go 1.26, and the bounds on them.

use nodewise_template::{Regex, RegexError};

/// A pattern, a text that it matches and one that it does not.
const MEANINGS: &[[&str; 3]] = &[
    [r"^\d+$", "42", "٣"],
    [r"^\w$", "_", "é"],
    [r"\s", "\x0c", "\x0b"],
    [r"^\D\W\S$", "٣é\x0b", "1a "],
    [r"a\b", "aé", "ab"],
    [r"a\B", "ab", "a-"],
    [r"a$", "ba", "a\n"],
    [r"(?m)^b$", "a\nb\nc", "a\rb"],
    [r"\Aa.\z", "aé", "a\n"],
    [r"(?s)a.", "a\n", "a"],
    [r"^{name}a{,2}b{02}$", "{name}a{,2}b{02}", "nameaabb"],
    [r"^a{2,3}$", "aaa", "aaaa"],
    [r"^a{1000}|b", "b", "aaa"],
    [r"^\Qa.*\E+$", "a.**", "abb"],
    [r"\Q(a", "(a", "a"],
    [r"\101\0\x42\x{e9}", "A\0Bé", "ABé"],
    [r"\<a\_", "<a_", "a_"],
    [r"^[a&&b]$", "&", "c"],
    [r"^[a~~b]$", "~", "c"],
    [r"^[+--b]$", ",", "a"],
    [r"^[[a]$", "[", "]"],
    [r"^[]a-]$", "-", "b"],
    [r"^[^]\d]$", "\n", "]"],
    [r"^[\d-x]$", "-", "a"],
    [r"^[[:upper:][:^alnum:]]$", "é", "a"],
    [r"^[:a]$", ":", "b"],
    [r"^\pN\p{Greek}\P{^Lu}\p{letter}$", "٣αÉa", "٣aÉa"],
    [r"(?i)^k[^a]$", "\u{212a}b", "kA"],
    [r"(?i)^\W$", "-", "ſ"],
    [r"^(a(?i)b|c)d$", "Cd", "cD"],
    [r"(?i)a(?-i:b)", "Ab", "AB"],
    [r"(?P<1>a)(?<1>b)(?)", "ab", "a"],
    [r"a b#", "a b#", "ab"],
    [r"\x{d800}|a", "a", "\u{fffd}"],
];

const REFUSED: &str = r"
    ( ) [a [] [b-a] [a--b] [a-\d] *a a** a+?? a{2}{3} a{1001} a{2,1} (a{100}){11} \ \1 \8 \e \Z \C \E \é \x4
    \x{110000} \u0041 [\b] [[:nope:]] \p{Grek} \p{IsL} \p{Alphabetic} \p{L (?x)a (?u)a (?-)a (?=a) (?<!a) (?P<a-b>a)
    (?P=a)";

#[test]
fn patterns_mean_what_they_do_in_go() {
    for [pattern, matching, other] in MEANINGS {
        let regex = Regex::new(pattern).unwrap();
        assert!(regex.is_match(matching) && !regex.is_match(other), "{pattern}");
        assert_eq!(regex.as_str(), *pattern);
    }
}

#[test]
fn what_go_refuses_is_refused() {
    for pattern in REFUSED.split_whitespace() {
        assert!(matches!(Regex::new(pattern), Err(RegexError::Syntax { .. })), "{pattern}");
    }
    assert_eq!(Regex::new("a(b").unwrap_err().to_string(), "invalid regular expression: missing ) at byte 3");
}

#[test]
fn length_nesting_and_size_are_bounded() {
    let refusal = |pattern: &str| Regex::new(pattern).err();
    assert_eq!(refusal(&"a".repeat(16_385)), Some(RegexError::TooLong));
    assert_eq!(refusal(&"(".repeat(9000)), Some(RegexError::TooDeep));
    assert_eq!(refusal(&format!("a{}", "*(?i)".repeat(3000))), Some(RegexError::TooDeep));
    assert_eq!(refusal(&"a{1000}".repeat(2000)), Some(RegexError::TooLarge));
    assert_eq!(refusal(&r"(?i)[\0-\x{10ffff}]".repeat(500)), Some(RegexError::TooLarge));
}

#[test]
fn a_long_list_of_devices_fits() {
    let ids: Vec<_> = (0..2000).map(|id| format!("{:04x}", 7 * id)).collect();
    let regex = Regex::new(&format!("^({})$", ids.join("|"))).unwrap();
    assert!(regex.is_match("000e") && !regex.is_match("000f"));
}
