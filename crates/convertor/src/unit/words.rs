//! Words in a unit file: how systemd splits them, and how to keep any text one word.

use std::fmt::Write;
use std::str::Bytes;

/// No argument can hold NUL. With a Unicode noncharacter the unit runs, but `systemctl show` fails for it.
pub fn can_hold(character: char) -> bool {
    !matches!(character, '\0' | '\u{fdd0}'..='\u{fdef}') && u32::from(character) & 0xfffe != 0xfffe
}

/// One argument of an `Exec` line, whatever it holds.
pub fn quote(argument: &str) -> String {
    let mut word = String::from('"');
    for byte in argument.bytes() {
        match byte {
            b'"' | b'\\' => word.extend(['\\', char::from(byte)]),
            b'%' | b'$' => word.extend([char::from(byte); 2]),
            b' '..=b'~' => word.push(char::from(byte)),
            // Only ASCII is written, so that nothing can read as the end of a line.
            _ => drop(write!(word, "\\x{byte:02x}")),
        }
    }
    word + "\""
}

/// Undoes quotes and escapes. Gives nothing for an open quote, or an escape that we do not know.
pub fn split(text: &str) -> Option<Vec<String>> {
    let (mut words, mut word, mut quote) = (Vec::new(), None::<Vec<u8>>, None);
    let mut bytes = text.bytes();
    while let Some(byte) = bytes.next() {
        match (byte, quote) {
            (b'\\', _) => word.get_or_insert_default().push(unescape(&mut bytes)?),
            (b'"' | b'\'', None) => {
                word.get_or_insert_default();
                quote = Some(byte);
            }
            (_, Some(open)) if byte == open => quote = None,
            (b' ' | b'\t' | b'\n' | b'\r', None) => words.extend(word.take()),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.extend(word);
    quote.is_none().then(|| words.iter().map(|word| String::from_utf8_lossy(word).into_owned()).collect())
}

fn unescape(bytes: &mut Bytes) -> Option<u8> {
    match bytes.next()? {
        byte @ (b'\\' | b'"' | b'\'') => Some(byte),
        b'n' => Some(b'\n'),
        b'r' => Some(b'\r'),
        b's' => Some(b' '),
        b't' => Some(b'\t'),
        b'x' => u8::from_str_radix(str::from_utf8(&[bytes.next()?, bytes.next()?]).ok()?, 16).ok(),
        _ => None,
    }
}

/// Turns `%%` into `%`. Gives nothing if there is any other specifier, whose value only systemd knows.
pub fn without_specifiers(word: &str) -> Option<String> {
    let parts: Vec<_> = word.split("%%").collect();
    let has_specifier = |part: &&str| part.split('%').skip(1).any(|rest| rest.starts_with(char::is_alphanumeric));
    (!parts.iter().any(has_specifier)).then(|| parts.join("%"))
}
