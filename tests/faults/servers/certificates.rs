//! A throwaway certificate authority, and a certificate from it that serves a server or a client.

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use tempfile::TempDir;

/// Paths of PEM files.
pub struct Certificates {
    pub authority: String,
    pub certificate: String,
    pub key: String,
    pub key_and_certificate: String,
    _dir: TempDir,
}

impl Certificates {
    pub fn generate() -> Self {
        Self::naming("127.0.0.1")
    }

    pub fn naming(host: &str) -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "stockd test authority");
        let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();

        let key = KeyPair::generate().unwrap();
        let params = CertificateParams::new([host.to_owned()]).unwrap();
        let certificate = params.signed_by(&key, &authority).unwrap();

        let dir = TempDir::new().unwrap();
        let write = |name: &str, pem: String| {
            let path = dir.path().join(name);
            std::fs::write(&path, pem).unwrap();
            path.display().to_string()
        };
        Self {
            authority: write("authority.pem", authority.pem()),
            certificate: write("certificate.pem", certificate.pem()),
            key: write("key.pem", key.serialize_pem()),
            key_and_certificate: write("both.pem", key.serialize_pem() + &certificate.pem()),
            _dir: dir,
        }
    }
}
