//! Mutual TLS between members, with no certificates.
//!
//! An Ed25519 key is derived from each of the mesh's secrets. A member presents the key of its
//! first secret as a raw public key (RFC 7250), and accepts the key of any of its secrets. So the
//! secret can be rotated one pod at a time, and no clock matters.

use std::{io, sync::Arc};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, DistinguishedName, Error, ServerConfig,
    SignatureScheme,
    client::{
        AlwaysResolvesClientRawPublicKeys, Resumption,
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
    },
    crypto::{CryptoProvider, verify_tls13_signature_with_raw_key},
    pki_types::{CertificateDer, PrivatePkcs8KeyDer, ServerName, UnixTime},
    server::{
        AlwaysResolvesServerRawPublicKeys,
        danger::{ClientCertVerified, ClientCertVerifier},
    },
    sign::CertifiedKey,
    version::TLS13,
};
use tokio::net::TcpStream;
use tokio_rustls::{TlsAcceptor, TlsConnector, client, server};

use crate::{Signer, tls};

/// The bytes that precede the seed of an Ed25519 key in PKCS #8 (RFC 8410).
const PKCS8_PREFIX: [u8; 16] = [
    0x30, 0x2e, 2, 1, 0, 0x30, 5, 6, 3, 0x2b, 0x65, 0x70, 4, 0x22, 4, 0x20,
];

/// Proves that this member has the mesh's secret, and checks that its peers do.
#[derive(Clone)]
pub(crate) struct Identity {
    acceptor: TlsAcceptor,
    connector: TlsConnector,
}

impl Identity {
    /// `None` if the signer has no secret.
    pub(crate) fn derive(signer: &Signer) -> Option<Self> {
        let provider = Arc::new(tls::provider());
        let keys = Vec::from_iter(
            signer
                .derive("mesh identity")
                .map(|seed| key_from(&seed, &provider)),
        );
        let own = Arc::clone(keys.first()?);
        let accepted = keys.iter().flat_map(|key| key.cert.clone()).collect();
        let verifier = Arc::new(Verifier {
            accepted,
            provider: Arc::clone(&provider),
        });

        let mut server = ServerConfig::builder_with_provider(Arc::clone(&provider))
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .with_client_cert_verifier(Arc::clone(&verifier) as _)
            .with_cert_resolver(Arc::new(AlwaysResolvesServerRawPublicKeys::new(
                Arc::clone(&own),
            )));
        server.send_tls13_tickets = 0;

        let mut client = ClientConfig::builder_with_provider(provider)
            .with_protocol_versions(&[&TLS13])
            .expect("ring has TLS 1.3")
            .dangerous()
            .with_custom_certificate_verifier(verifier)
            .with_client_cert_resolver(Arc::new(AlwaysResolvesClientRawPublicKeys::new(own)));
        client.resumption = Resumption::disabled();

        Some(Self {
            acceptor: Arc::new(server).into(),
            connector: Arc::new(client).into(),
        })
    }

    pub(crate) async fn accept(
        &self,
        socket: TcpStream,
    ) -> io::Result<server::TlsStream<TcpStream>> {
        self.acceptor.accept(socket).await
    }

    pub(crate) async fn connect(
        &self,
        socket: TcpStream,
    ) -> io::Result<client::TlsStream<TcpStream>> {
        self.connector
            .connect(socket.peer_addr()?.ip().into(), socket)
            .await
    }
}

fn key_from(seed: &[u8; 32], provider: &CryptoProvider) -> Arc<CertifiedKey> {
    let der = PrivatePkcs8KeyDer::from([&PKCS8_PREFIX[..], seed].concat());
    let private = provider
        .key_provider
        .load_private_key(der.into())
        .expect("any 32 bytes are an Ed25519 seed");
    let public = private
        .public_key()
        .expect("an Ed25519 key has a public half")
        .to_vec();
    Arc::new(CertifiedKey::new(vec![public.into()], private))
}

#[derive(Debug)]
struct Verifier {
    accepted: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
}

impl Verifier {
    fn check_key(&self, key: &CertificateDer<'_>) -> Result<(), Error> {
        if self.accepted.iter().any(|accepted| accepted == key) {
            Ok(())
        } else {
            Err(CertificateError::UnknownIssuer.into())
        }
    }

    fn check_signature(
        &self,
        message: &[u8],
        key: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let algorithms = &self.provider.signature_verification_algorithms;
        verify_tls13_signature_with_raw_key(message, &key.as_ref().into(), signature, algorithms)
    }
}

/// The methods that rustls asks for in the same form at both ends.
macro_rules! shared_methods {
    () => {
        fn verify_tls12_signature(
            &self,
            _: &[u8],
            _: &CertificateDer<'_>,
            _: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            Err(Error::General("the mesh speaks only TLS 1.3".to_owned()))
        }

        fn verify_tls13_signature(
            &self,
            message: &[u8],
            key: &CertificateDer<'_>,
            signature: &DigitallySignedStruct,
        ) -> Result<HandshakeSignatureValid, Error> {
            self.check_signature(message, key, signature)
        }

        fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
            vec![SignatureScheme::ED25519]
        }

        fn requires_raw_public_keys(&self) -> bool {
            true
        }
    };
}

impl ServerCertVerifier for Verifier {
    shared_methods!();

    fn verify_server_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        self.check_key(key)
            .map(|()| ServerCertVerified::assertion())
    }
}

impl ClientCertVerifier for Verifier {
    shared_methods!();

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &[]
    }

    fn verify_client_cert(
        &self,
        key: &CertificateDer<'_>,
        _: &[CertificateDer<'_>],
        _: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.check_key(key)
            .map(|()| ClientCertVerified::assertion())
    }
}

#[cfg(test)]
mod tests {
    use tokio::net::TcpListener;

    use super::*;

    /// Whether the server has accepted the client.
    async fn shake_hands(client: &[u8], server: &[u8]) -> bool {
        let identity = |secrets: &[u8]| {
            let keys = Vec::from_iter(secrets.iter().map(|byte| [*byte; 16]));
            Identity::derive(&Signer::new("a key", keys.iter().map(|key| &key[..])).unwrap())
                .unwrap()
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let calling = TcpStream::connect(listener.local_addr().unwrap())
            .await
            .unwrap();
        let (called, _) = listener.accept().await.unwrap();
        let client = identity(client);
        let server = identity(server);
        let (connected, accepted) = tokio::join!(client.connect(calling), server.accept(called));
        connected.is_ok() && accepted.is_ok()
    }

    #[tokio::test]
    async fn each_end_must_have_a_secret_that_the_other_accepts() {
        for (client, server) in [(&[1][..], &[1, 2][..]), (&[1, 2], &[2, 1]), (&[2, 1], &[2])] {
            assert!(shake_hands(client, server).await && shake_hands(server, client).await);
        }
        for (client, server) in [(&[1][..], &[2][..]), (&[1], &[2, 1])] {
            assert!(!shake_hands(client, server).await && !shake_hands(server, client).await);
        }
    }
}
