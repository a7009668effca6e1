//! Reads a PKCS #10 request. The signer reads it with Go's parser, so whatever the two might read differently is
//! refused. The API server has checked the signature.

use std::net::IpAddr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use x509_cert::attr::{Attribute, AttributeTypeAndValue};
use x509_cert::der::oid::AssociatedOid;
use x509_cert::der::oid::db::rfc4519::{COMMON_NAME, ORGANIZATION_NAME};
use x509_cert::der::{self, Decode, Encode, Tag, Tagged};
use x509_cert::ext::Extension;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;
use x509_cert::request::{CertReq, ExtensionReq};

/// One with an RSA key of 4,096 bits and a few names takes 2 KiB.
const LONGEST_PEM: usize = 8192;

/// All that a request asks for.
#[derive(Debug, Default, PartialEq, Eq)]
pub struct Request {
    pub common_name: String,
    /// Sorted.
    pub organisations: Vec<String>,
    pub dns_names: Vec<String>,
    pub addresses: Vec<IpAddr>,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Unreadable {
    #[error("the request is longer than {LONGEST_PEM} bytes")]
    TooLong,
    #[error("the request is not a single, plain PEM block")]
    Pem,
    #[error("the request is not PKCS #10 in DER")]
    Der,
    #[error("the subject is not one common name and organisations, in plain text")]
    Subject,
    #[error("the request has an attribute or extension other than one list of alternative names")]
    Extension,
    #[error("an alternative name is neither a DNS name nor an IP address")]
    AlternativeName,
}

impl From<der::Error> for Unreadable {
    fn from(_: der::Error) -> Self {
        Self::Der
    }
}

impl Request {
    pub fn parse(pem: &[u8]) -> Result<Self, Unreadable> {
        if pem.len() > LONGEST_PEM {
            return Err(Unreadable::TooLong);
        }
        let info = decode_exactly::<CertReq>(&unwrap_pem(pem).ok_or(Unreadable::Pem)?)?.info;
        let mut request = Self::default();
        let mut common_names = Vec::new();
        for part in info.subject.iter() {
            match part.oid {
                COMMON_NAME => common_names.push(text(part)?),
                ORGANIZATION_NAME => request.organisations.push(text(part)?),
                _ => return Err(Unreadable::Subject),
            }
        }
        // Of several, Go takes the last and others the first.
        [request.common_name] = common_names.try_into().map_err(|_| Unreadable::Subject)?;
        request.organisations.sort();

        for name in alternative_names(info.attributes.as_slice())? {
            match name {
                GeneralName::DnsName(name) => request.dns_names.push(name.to_string()),
                GeneralName::IpAddress(octets) => request.addresses.push(address(octets.as_bytes())?),
                _ => return Err(Unreadable::AlternativeName),
            }
        }
        Ok(request)
    }
}

/// Go skips text and broken blocks until it finds a good one. With nothing around the block, it finds this one.
fn unwrap_pem(pem: &[u8]) -> Option<Vec<u8>> {
    let body = pem.trim_ascii_end().strip_prefix(b"-----BEGIN CERTIFICATE REQUEST-----")?;
    let mut body = body.strip_suffix(b"-----END CERTIFICATE REQUEST-----")?.to_vec();
    body.retain(|byte| !matches!(byte, b'\r' | b'\n'));
    STANDARD.decode(body).ok()
}

/// If the value encodes to the same bytes again, the decoder has skipped, merged and reordered nothing.
fn decode_exactly<T: for<'a> Decode<'a, Error = der::Error> + Encode>(bytes: &[u8]) -> Result<T, Unreadable> {
    let value = T::from_der(bytes)?;
    if value.to_der()? == bytes { Ok(value) } else { Err(Unreadable::Der) }
}

/// Go transcodes some other kinds of string, and ignores the rest.
fn text(part: &AttributeTypeAndValue) -> Result<String, Unreadable> {
    let bytes = part.value.value();
    let is_plain =
        matches!(part.value.tag(), Tag::PrintableString | Tag::Utf8String) && bytes.iter().all(u8::is_ascii_graphic);
    is_plain.then(|| String::from_utf8_lossy(bytes).into_owned()).ok_or(Unreadable::Subject)
}

fn alternative_names(attributes: &[Attribute]) -> Result<Vec<GeneralName>, Unreadable> {
    let extensions = match attributes {
        [] => return Ok(Vec::new()),
        [only] if only.oid == ExtensionReq::OID => only.values.as_slice(),
        _ => return Err(Unreadable::Extension),
    };
    let [extensions] = extensions else { return Err(Unreadable::Extension) };
    match decode_exactly::<Vec<Extension>>(&extensions.to_der()?)?.as_slice() {
        [] => Ok(Vec::new()),
        [only] if only.extn_id == SubjectAltName::OID => decode_exactly(only.extn_value.as_bytes()),
        _ => Err(Unreadable::Extension),
    }
}

fn address(octets: &[u8]) -> Result<IpAddr, Unreadable> {
    let v4 = <[u8; 4]>::try_from(octets).map(IpAddr::from);
    v4.or_else(|_| <[u8; 16]>::try_from(octets).map(IpAddr::from)).map_err(|_| Unreadable::AlternativeName)
}
