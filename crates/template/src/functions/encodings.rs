//! Sprig's encodings and checksums. Input that does not decode is an error, where Sprig returns the error's text.

use std::fmt::Write;

use base64::Engine;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use ring::digest;

use super::call::from_bytes;
use super::{Call, Function, fixed};
use crate::Value;
use crate::budget::VISIT;
use crate::error::{Outcome, fault};

pub(super) const FUNCTIONS: &[Function] = &[
    fixed(&["b64enc"], 1, |call| Ok(BASE64.encode(call.str(0)?).into())),
    fixed(&["b64dec"], 1, |call| Ok(from_bytes(&BASE64.decode(on_one_line(call)?)?)?.into())),
    fixed(&["b32enc"], 1, |call| Ok(encode_base32(call.costly_str(0)?).into())),
    fixed(&["b32dec"], 1, |call| {
        Ok(from_bytes(&decode_base32(&on_one_line(call)?).ok_or_else(|| fault!("invalid base32"))?)?.into())
    }),
    fixed(&["sha1sum"], 1, |call| checksum(call, &digest::SHA1_FOR_LEGACY_USE_ONLY)),
    fixed(&["sha256sum"], 1, |call| checksum(call, &digest::SHA256)),
    fixed(&["sha512sum"], 1, |call| checksum(call, &digest::SHA512)),
    fixed(&["adler32sum"], 1, |call| Ok(adler32(call.str(0)?).to_string().into())),
];

const BASE64: GeneralPurpose =
    GeneralPurpose::new(&base64::alphabet::STANDARD, GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true));
const BASE32: &[u8; 32] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZ234567";

fn on_one_line(call: &Call) -> Outcome<String> {
    Ok(call.costly_str(0)?.replace(['\r', '\n'], ""))
}

fn encode_base32(text: &str) -> String {
    let mut out = String::new();
    for group in text.as_bytes().chunks(5) {
        let bits = group.iter().fold(0, |bits, byte| bits << 8 | u64::from(*byte)) << (8 * (5 - group.len()));
        let used = (8 * group.len()).div_ceil(5);
        let digit = |position: usize| char::from(BASE32[(bits >> (35 - 5 * position) & 31) as usize]);
        out.extend((0..8).map(|position| if position < used { digit(position) } else { '=' }));
    }
    out
}

fn decode_base32(text: &str) -> Option<Vec<u8>> {
    let digits = text.trim_end_matches('=');
    if text.len() != digits.len().next_multiple_of(8) || matches!(digits.len() % 8, 1 | 3 | 6) {
        return None;
    }
    let mut bytes = Vec::new();
    for group in digits.as_bytes().chunks(8) {
        let value = |digit: &u8| BASE32.iter().position(|known| known == digit);
        let bits = group.iter().try_fold(0, |bits, digit| Some(bits << 5 | value(digit)? as u64))?;
        bytes.extend((bits << (64 - 5 * group.len())).to_be_bytes().into_iter().take(5 * group.len() / 8));
    }
    Some(bytes)
}

fn checksum(call: &Call, algorithm: &'static digest::Algorithm) -> Outcome<Value> {
    call.budget.work(VISIT * algorithm.output_len())?;
    let mut digits = String::new();
    digest::digest(algorithm, call.str(0)?.as_bytes()).as_ref().iter().try_for_each(|b| write!(digits, "{b:02x}"))?;
    Ok(digits.into())
}

fn adler32(text: &str) -> u32 {
    const MODULUS: u32 = 65_521;
    let (low, high) = text.bytes().fold((1, 0), |(low, high), byte| {
        let low = (low + u32::from(byte)) % MODULUS;
        (low, (high + low) % MODULUS)
    });
    high << 16 | low
}
