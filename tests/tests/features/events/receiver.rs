//! A webhook's endpoint on loopback, with a certificate from an authority of its own.

use std::{io, net::SocketAddr, sync::Arc, time::Duration};

use aws_lc_rs::hmac;
use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
    serve::Listener,
};
use base64::{Engine, engine::general_purpose::STANDARD};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tests::wire::PATIENCE;
use tokio::{
    net::{TcpListener, TcpStream},
    sync::{mpsc, watch},
    time::timeout,
};
use tokio_rustls::{
    TlsAcceptor,
    rustls::{ServerConfig, crypto::aws_lc_rs::default_provider, pki_types::PrivateKeyDer},
    server::TlsStream,
};

use super::process::EVENT;

/// A secret of 32 bytes that are all `byte`.
pub(super) fn secret(byte: u8) -> String {
    format!("whsec_{}", STANDARD.encode([byte; 32]))
}

#[derive(Debug)]
pub(super) struct Delivery {
    pub(super) path: String,
    headers: HeaderMap,
    text: String,
    pub(super) body: Value,
}

impl Delivery {
    pub(super) fn header(&self, name: &str) -> &str {
        self.headers[name].to_str().unwrap()
    }

    pub(super) fn is_signed_with(&self, byte: u8) -> bool {
        let signed = [self.header("webhook-id"), self.header("webhook-timestamp"), &self.text];
        let key = hmac::Key::new(hmac::HMAC_SHA256, &[byte; 32]);
        let expected =
            format!("v1,{}", STANDARD.encode(hmac::sign(&key, signed.join(".").as_bytes())));
        self.header("webhook-signature").split(' ').any(|signature| signature == expected)
    }
}

pub(super) struct Receiver {
    pub(super) port: u16,
    authority: NamedTempFile,
    pub(super) deliveries: mpsc::UnboundedReceiver<Delivery>,
    /// While this is `true`, an occurrence at `/slow` waits for its answer.
    pub(super) is_stalled: watch::Sender<bool>,
}

impl Receiver {
    /// What an answer of 429 asks for.
    pub(super) const RETRY_AFTER: Duration = Duration::from_mins(10);

    /// It answers with the status that `answer` gives, and echoes a challenge anywhere but at `/deaf`.
    pub(super) async fn start(answer: impl Fn(&Delivery) -> u16 + Send + Sync + 'static) -> Self {
        let (pem, acceptor) = certify();
        let authority = NamedTempFile::new().unwrap();
        std::fs::write(&authority, pem).unwrap();
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let port = listener.local_addr().unwrap().port();
        let (answer, (sender, deliveries)) = (Arc::new(answer), mpsc::unbounded_channel());
        let (is_stalled, mut stalled) = watch::channel(false);
        let receive = move |uri: Uri, headers: HeaderMap, text: String| async move {
            let body = serde_json::from_str(&text).unwrap_or_default();
            let delivery = Delivery { path: uri.path().to_owned(), headers, text, body };
            let status = StatusCode::from_u16(answer(&delivery)).unwrap();
            let echo = if delivery.path == "/deaf" {
                &json!("what?")
            } else {
                &delivery.body["challenge"]
            };
            let echo = json!({ "challenge": echo }).to_string();
            let may_wait = delivery.path == "/slow" && delivery.body["type"].is_null();
            drop(sender.send(delivery));
            drop(stalled.wait_for(|is_stalled| !(may_wait && *is_stalled)).await);
            let wait = (status == 429).then(|| [("retry-after", Self::RETRY_AFTER.as_secs())]);
            (status, [("location", "/elsewhere")], wait, echo)
        };
        let serving = axum::serve(Tls(listener, acceptor), Router::new().fallback(receive));
        tokio::spawn(serving.into_future());
        Self { port, authority, deliveries, is_stalled }
    }

    /// The variables with which a server trusts this receiver, and may reach it.
    pub(super) fn variables<'a>(&'a self, more: &[(&'a str, &'a str)]) -> Vec<(&'a str, &'a str)> {
        let authority = self.authority.path().to_str().unwrap();
        [&[("SSL_CERT_FILE", authority), ("MCP_CALLBACK_HOSTS", "127.0.0.1")], more].concat()
    }

    /// The parameters of a subscription that comes to `path`, signed with `secret(1)`.
    pub(super) fn subscription(&self, path: &str) -> Value {
        let url = format!("https://127.0.0.1:{}{path}", self.port);
        json!({ "name": EVENT, "delivery": { "mode": "webhook", "url": url, "secret": secret(1) } })
    }

    pub(super) async fn next(&mut self) -> Delivery {
        timeout(PATIENCE, self.deliveries.recv()).await.unwrap().unwrap()
    }

    /// The next delivery that is no challenge.
    pub(super) async fn news(&mut self) -> Delivery {
        loop {
            let delivery = self.next().await;
            if delivery.body["type"] != "verification" {
                return delivery;
            }
        }
    }
}

/// A new authority's certificate, and TLS with one that it has issued.
fn certify() -> (String, TlsAcceptor) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "A test's authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let (key, names) = (KeyPair::generate().unwrap(), ["127.0.0.1", "localhost"].map(String::from));
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
    let config = ServerConfig::builder_with_provider(default_provider().into())
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(
            vec![certificate.into()],
            PrivateKeyDer::Pkcs8(key.serialize_der().into()),
        );
    (authority.pem(), Arc::new(config.unwrap()).into())
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, address) = self.0.accept().await.unwrap();
            stream.set_nodelay(true).unwrap();
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, address);
            }
        }
    }

    fn local_addr(&self) -> io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
