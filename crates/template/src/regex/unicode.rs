//! Unicode's categories and scripts, under the names that Go gives them.

use std::sync::LazyLock;

use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, HirKind};

/// Go 1.26 finds no script by its abbreviation, and none whose name has several words.
const SCRIPTS: &str = "\
    Adlam Ahom Arabic Armenian Avestan Balinese Bamum Batak Bengali Bhaiksuki Bopomofo Brahmi Braille Buginese \
    Buhid Carian Chakma Cham Cherokee Chorasmian Common Coptic Cuneiform Cypriot Cyrillic Deseret Devanagari Dogra \
    Duployan Elbasan Elymaic Ethiopic Georgian Glagolitic Gothic Grantha Greek Gujarati Gurmukhi Han Hangul Hanunoo \
    Hatran Hebrew Hiragana Inherited Javanese Kaithi Kannada Katakana Kawi Kharoshthi Khmer Khojki Khudawadi Lao \
    Latin Lepcha Limbu Lisu Lycian Lydian Mahajani Makasar Malayalam Mandaic Manichaean Marchen Medefaidrin Miao \
    Modi Mongolian Mro Multani Myanmar Nabataean Nandinagari Newa Nko Nushu Ogham Oriya Osage Osmanya Palmyrene \
    Phoenician Rejang Runic Samaritan Saurashtra Sharada Shavian Siddham Sinhala Sogdian Soyombo Sundanese Syriac \
    Tagalog Tagbanwa Takri Tamil Tangsa Tangut Telugu Thaana Thai Tibetan Tifinagh Tirhuta Toto Ugaritic Vai \
    Vithkuqi Wancho Yezidi Yi \
    ";

/// The class that `\p{name}` stands for.
pub(super) fn named(name: &str) -> Option<ClassUnicode> {
    let name = name.replace(['_', '-', ' '], "").to_ascii_lowercase();
    // The tables' own look-up would skip a leading "is".
    if name.starts_with("is") || !name.bytes().all(|byte| byte.is_ascii_alphabetic()) {
        None
    } else if name == "cs" || name == "surrogate" {
        Some(ClassUnicode::empty())
    } else if SCRIPTS.split_whitespace().any(|script| script.eq_ignore_ascii_case(&name)) {
        table(&format!(r"\p{{sc={name}}}"))
    } else {
        table(&format!(r"\p{{gc={name}}}"))
    }
}

fn table(pattern: &str) -> Option<ClassUnicode> {
    match regex_syntax::parse(pattern).ok()?.into_kind() {
        HirKind::Class(Class::Unicode(class)) => Some(class),
        HirKind::Literal(only) => {
            Some(ClassUnicode::new(str::from_utf8(&only.0).ok()?.chars().map(|c| ClassUnicodeRange::new(c, c))))
        }
        _ => None,
    }
}

/// Closes a class under simple case folding, and tells how many characters that had to visit.
pub(super) fn add_other_cases(class: &mut ClassUnicode) -> usize {
    static CASED: LazyLock<Option<ClassUnicode>> = LazyLock::new(|| table(r"\p{Cased}"));
    // Folding visits every character, and a wide range has a million that have no case.
    let mut cased = ClassUnicode::new(class.iter().copied());
    if !class.is_ascii()
        && let Some(all) = &*CASED
    {
        cased.intersect(all);
    }
    let visited = cased.iter().map(ClassUnicodeRange::len).sum();
    cased.case_fold_simple();
    class.union(&cased);
    visited
}

/// A set of characters that one of the predicates of Go's `unicode` package accepts.
#[derive(Clone, Copy)]
pub(crate) enum Category {
    Letter,
    Upper,
    Lower,
    Digit,
    Punctuation,
    Printable,
}

impl Category {
    pub fn contains(self, c: char) -> bool {
        static TABLES: LazyLock<[Option<ClassUnicode>; 6]> =
            LazyLock::new(|| [r"\pL", r"\p{Lu}", r"\p{Ll}", r"\p{Nd}", r"\pP", r"[\pL\pM\pN\pP\pS]"].map(table));
        if c.is_ascii() {
            return match self {
                Self::Letter => c.is_ascii_alphabetic(),
                Self::Upper => c.is_ascii_uppercase(),
                Self::Lower => c.is_ascii_lowercase(),
                Self::Digit => c.is_ascii_digit(),
                Self::Punctuation => c.is_ascii_punctuation() && !"$+<=>^`|~".contains(c),
                Self::Printable => !c.is_ascii_control(),
            };
        }
        let ranges = TABLES[self as usize].as_ref().map_or(&[][..], ClassUnicode::ranges);
        ranges.get(ranges.partition_point(|range| range.end() < c)).is_some_and(|range| range.start() <= c)
    }
}

/// Whether `c` can be part of one of Go's identifiers.
pub(crate) fn is_word_char(c: char) -> bool {
    c == '_' || Category::Letter.contains(c) || Category::Digit.contains(c)
}
