//! The certificates of a TLS connection.

use std::path::Path;

use redis::{ClientTlsConfig, ConnectionInfo, RedisError, TlsCertificates};
use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;

use crate::config::TlsFiles;
use crate::error::{Error, ErrorKind, Result};

/// Reads the files anew, so that a renewed certificate is used from the next connection on.
pub(super) fn client(info: ConnectionInfo, files: &TlsFiles) -> Result<redis::Client> {
    // The Redis client uses the process's provider, and panics if it cannot tell which that is.
    if CryptoProvider::get_default().is_none() {
        // It lacks post-quantum key exchange. An application that wants that installs its own.
        #[allow(deprecated)]
        let _ = ring::default_provider().install_default();
    }
    let root_cert = files.ca.as_deref().map(|path| certificates("tls_ca", path)).transpose()?;
    let client_tls = match (&files.cert, &files.key) {
        (None, None) => None,
        (None, Some(_)) => return Err(Error::invalid("tls_key needs tls_cert")),
        (Some(cert), key) => Some(ClientTlsConfig {
            client_cert: certificates("tls_cert", cert)?,
            client_key: read("tls_key", key.as_ref().unwrap_or(cert))?,
        }),
    };
    redis::Client::build_with_tls(info, TlsCertificates { client_tls, root_cert })
        .map_err(|why| Error::invalid(format!("tls_ca, tls_cert or tls_key cannot be used: {why}")))
}

fn read(setting: &str, path: &Path) -> Result<Vec<u8>> {
    // The path is not repeated, in case somebody gave the key itself.
    std::fs::read(path)
        .map_err(|why| Error::invalid(format!("cannot read the file that {setting} names: {why}")))
}

fn certificates(setting: &str, path: &Path) -> Result<Vec<u8>> {
    let pem = read(setting, path)?;
    match CertificateDer::from_pem_slice(&pem) {
        Ok(_) => Ok(pem),
        Err(_) => Err(Error::invalid(format!("{setting} names a file with no PEM certificate"))),
    }
}

/// The error, if one side has rejected the other's certificate: trying again will not help.
pub(super) fn rejection(error: &RedisError, address: &str) -> Option<Error> {
    let text = error.to_string();
    let hint = if text.contains("invalid peer certificate") {
        "check the host name, or name its authority's certificate with tls_ca"
    } else if text.contains("received fatal alert") {
        "it may want a client certificate, which tls_cert and tls_key name"
    } else if error.kind() == redis::ErrorKind::InvalidClientConfig {
        "check tls_cert and tls_key"
    } else {
        return None;
    };
    Some(Error::new(ErrorKind::Denied, format!("TLS with {address} failed: {text}; {hint}")))
}
