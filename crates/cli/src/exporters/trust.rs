//! TLS to an exporter in the mode `rbac`.

use std::sync::Arc;

use anyhow::Context;
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};
use tokio_rustls::TlsConnector;

#[expect(deprecated, reason = "ring lacks post-quantum key exchange, but it is the workspace's one provider")]
fn provider() -> Arc<rustls::crypto::CryptoProvider> {
    rustls::crypto::ring::default_provider().into()
}

/// It trusts these certificates and what they have signed, and nothing else.
pub fn connector(pem: &[u8]) -> anyhow::Result<TlsConnector> {
    let listed: Vec<_> = CertificateDer::pem_slice_iter(pem).filter_map(Result::ok).collect();
    let (mut roots, provider) = (RootCertStore::empty(), provider());
    roots.add_parsable_certificates(listed.iter().cloned());
    let signed = WebPkiServerVerifier::builder_with_provider(roots.into(), provider.clone()).build().ok();
    let verifier = Verifier { listed, signed: signed.context("it holds no certificate in PEM")? };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(Arc::new(builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth()).into())
}

/// rustls alone refuses a server whose own certificate is the trusted one, as with a Secret that has no `ca.crt`.
#[derive(Debug)]
struct Verifier {
    listed: Vec<CertificateDer<'static>>,
    signed: Arc<WebPkiServerVerifier>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if self.listed.iter().any(|listed| listed == certificate) {
            return Ok(ServerCertVerified::assertion());
        }
        self.signed.verify_server_cert(certificate, chain, name, ocsp, now)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed.verify_tls12_signature(message, certificate, signature)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        self.signed.verify_tls13_signature(message, certificate, signature)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.signed.supported_verify_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
    use rustls::ServerConfig;
    use rustls::pki_types::PrivateKeyDer;
    use tokio_rustls::TlsAcceptor;

    use super::*;

    fn authority() -> CertifiedIssuer<'static, KeyPair> {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap()
    }

    async fn is_trusted(pem: &str, name: &'static str, certificate: &Certificate, key: &KeyPair) -> bool {
        let server = ServerConfig::builder_with_provider(provider());
        let server = server.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let server =
            server.with_single_cert(vec![certificate.der().clone()], PrivateKeyDer::Pkcs8(key.serialize_der().into()));
        let (near, far) = tokio::io::duplex(1 << 16);
        let connecting = connector(pem.as_bytes()).unwrap().connect(name.try_into().unwrap(), near);
        tokio::join!(connecting, TlsAcceptor::from(Arc::new(server.unwrap())).accept(far)).0.is_ok()
    }

    #[tokio::test]
    async fn only_the_listed_certificates_and_their_signatures_for_the_name_are_trusted() {
        let (ours, key) = (authority(), KeyPair::generate().unwrap());
        let served = CertificateParams::new(["a.svc".to_owned()]).unwrap().signed_by(&key, &ours).unwrap();
        assert!(is_trusted(&ours.pem(), "a.svc", &served, &key).await);
        assert!(is_trusted(&served.pem(), "a.svc", &served, &key).await);
        assert!(!is_trusted(&ours.pem(), "b.svc", &served, &key).await);
        assert!(!is_trusted(&authority().pem(), "a.svc", &served, &key).await);
        assert!(connector(b"text").is_err());
    }
}
