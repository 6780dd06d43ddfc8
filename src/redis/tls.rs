//! The certificates that the settings name.

use std::path::PathBuf;

use redis::{ClientTlsConfig, TlsCertificates};
use rustls::pki_types::{CertificateDer, PrivateKeyDer, pem::PemObject};

use crate::settings::RedisSettings;

/// `None` if the settings name no file.
pub fn certificates(settings: &RedisSettings) -> Result<Option<TlsCertificates>, String> {
    let root_cert = read::<CertificateDer>("ca_file", &settings.ca_file, "certificate")?;
    let certificate = read::<CertificateDer>("cert_file", &settings.cert_file, "certificate")?;
    let key = read::<PrivateKeyDer>("key_file", &settings.key_file, "unencrypted private key")?;
    let client_tls = match (certificate, key) {
        (Some(client_cert), Some(client_key)) => Some(ClientTlsConfig { client_cert, client_key }),
        (None, None) => None,
        _ => return Err("redis.cert_file and redis.key_file go together; they may name the same file".into()),
    };
    Ok((client_tls.is_some() || root_cert.is_some()).then_some(TlsCertificates { client_tls, root_cert }))
}

fn read<T: PemObject>(setting: &str, file: &Option<PathBuf>, wanted: &str) -> Result<Option<Vec<u8>>, String> {
    let Some(file) = file else { return Ok(None) };
    let unreadable = |cause| format!("cannot read redis.{setting}, {}: {cause}", file.display());
    let pem = std::fs::read(file).map_err(|error| unreadable(error.to_string()))?;
    T::from_pem_slice(&pem).map_err(|_| unreadable(format!("it has no {wanted} in PEM")))?;
    Ok(Some(pem))
}
