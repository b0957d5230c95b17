//! An authorization server on loopback, which publishes what a test tells it to.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
};

use aws_lc_rs::{
    encoding::AsDer,
    rsa::{KeyPair, KeySize},
    signature::{ECDSA_P256_SHA256_FIXED_SIGNING, EcdsaKeyPair, Ed25519KeyPair, KeyPair as _},
};
use axum::{
    Router,
    http::{HeaderMap, StatusCode, Uri},
    response::{IntoResponse, Redirect, Response},
};
use base64::{Engine, engine::general_purpose::URL_SAFE_NO_PAD};
use jsonwebtoken::{Algorithm, EncodingKey, Header, get_current_timestamp, jwk::Jwk};
use mcp_runtime::OAuth;
use serde_json::{Value, json};

use crate::app::mount;

/// A name in tokens and metadata. Nothing connects to it.
pub(crate) const RESOURCE: &str = "https://mcp.example.com/mcp";
pub(crate) const METADATA: &str = "/.well-known/oauth-authorization-server";

pub(crate) struct Key {
    pub(crate) header: Header,
    pub(crate) public: Value,
    private: EncodingKey,
}

impl Key {
    pub(crate) fn new(id: &str) -> Self {
        let pair = EcdsaKeyPair::generate(&ECDSA_P256_SHA256_FIXED_SIGNING).unwrap();
        Self::of(
            id,
            Algorithm::ES256,
            EncodingKey::from_ec_der(pair.to_pkcs8v1().unwrap().as_ref()),
        )
    }

    pub(crate) fn rsa(id: &str) -> Self {
        /// What PKCS #8 puts before the PKCS #1 form of an RSA key.
        const WRAPPING: usize = 26;
        let pkcs8 = KeyPair::generate(KeySize::Rsa2048).unwrap().as_der().unwrap();
        Self::of(id, Algorithm::RS256, EncodingKey::from_rsa_der(&pkcs8.as_ref()[WRAPPING..]))
    }

    pub(crate) fn edwards(id: &str) -> Self {
        let pair = Ed25519KeyPair::generate().unwrap();
        let x = URL_SAFE_NO_PAD.encode(pair.public_key());
        Self {
            header: Header { kid: Some(id.into()), ..Header::new(Algorithm::EdDSA) },
            public: json!({ "kty": "OKP", "crv": "Ed25519", "kid": id, "x": x }),
            private: EncodingKey::from_ed_der(pair.to_pkcs8v1().unwrap().as_ref()),
        }
    }

    pub(crate) fn secret(id: &str) -> Self {
        Self::of(id, Algorithm::HS256, EncodingKey::from_secret(&[7; 32]).unwrap())
    }

    fn of(id: &str, algorithm: Algorithm, private: EncodingKey) -> Self {
        let mut public = json!(Jwk::from_encoding_key(&private, algorithm).unwrap());
        public["kid"] = id.into();
        Self { header: Header { kid: Some(id.into()), ..Header::new(algorithm) }, public, private }
    }

    pub(crate) fn sign(&self, claims: &Value) -> String {
        jsonwebtoken::encode(&self.header, claims, &self.private).unwrap()
    }

    /// Signs under a header that the library cannot write.
    pub(crate) fn sign_with(&self, header: &Value, claims: &Value) -> String {
        let signed =
            [header, claims].map(|part| URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let signature =
            jsonwebtoken::crypto::sign(signed.as_bytes(), &self.private, self.header.alg);
        format!("{signed}.{}", signature.unwrap())
    }
}

#[derive(Default)]
struct Site {
    /// A string is a redirect to it.
    pages: HashMap<String, Value>,
    visits: Vec<String>,
    user_agents: Vec<String>,
}

pub(crate) struct Issuer {
    pub(crate) url: String,
    pub(crate) key: Key,
    site: Arc<Mutex<Site>>,
}

impl Issuer {
    pub(crate) async fn start() -> Self {
        let site = Arc::<Mutex<Site>>::default();
        let served = Arc::clone(&site);
        let page = move |uri: Uri, headers: HeaderMap| {
            std::future::ready(served.lock().unwrap().visit(uri.path(), &headers))
        };
        let url = format!("http://{}", mount(Router::new().fallback(page)).await);
        let issuer = Self { url, key: Key::new("first"), site };
        issuer.put(METADATA, issuer.metadata(&issuer.url));
        issuer.publish([&issuer.key]);
        issuer
    }

    pub(crate) fn metadata(&self, identifier: &str) -> Value {
        let [keys, token] = ["keys", "token"].map(|path| format!("{}/{path}", self.url));
        json!({ "issuer": identifier, "jwks_uri": keys, "token_endpoint": token })
    }

    pub(crate) fn put(&self, path: &str, page: Value) {
        self.site.lock().unwrap().pages.insert(path.to_owned(), page);
    }

    pub(crate) fn remove(&self, path: &str) -> Value {
        self.site.lock().unwrap().pages.remove(path).unwrap()
    }

    pub(crate) fn publish<const N: usize>(&self, keys: [&Key; N]) {
        self.put("/keys", json!({ "keys": keys.map(|key| &key.public)[..] }));
    }

    pub(crate) fn visits(&self, path: &str) -> usize {
        self.site.lock().unwrap().visits.iter().filter(|visited| *visited == path).count()
    }

    pub(crate) fn user_agents(&self) -> Vec<String> {
        self.site.lock().unwrap().user_agents.clone()
    }

    /// Moves the issuer to `path`, where its only metadata is a discovery document that calls it
    /// `named`. Gives its new identifier.
    pub(crate) fn move_to(&self, path: &str, named: &str) -> String {
        self.remove(METADATA);
        let discovery = format!("{}/.well-known/openid-configuration", path.trim_end_matches('/'));
        self.put(&discovery, self.metadata(&format!("{}{named}", self.url)));
        format!("{}{path}", self.url)
    }

    pub(crate) fn oauth(&self) -> OAuth {
        OAuth::new(&self.url, RESOURCE)
    }

    pub(crate) fn claims(&self, subject: &str) -> Value {
        let expiry = get_current_timestamp() + 3600;
        json!({ "iss": self.url, "aud": RESOURCE, "sub": subject, "exp": expiry })
    }

    pub(crate) fn token(&self, subject: &str) -> String {
        self.key.sign(&self.claims(subject))
    }

    /// A token of Alice's with one claim changed, or with `null` removed.
    pub(crate) fn token_with(&self, claim: &str, value: impl Into<Value>) -> String {
        self.token_of(&json!({ claim: value.into() }))
    }

    /// The same for several claims.
    pub(crate) fn token_of(&self, changes: &Value) -> String {
        self.key.sign(&changed(&self.claims("alice"), changes))
    }
}

/// `claims` with `changes` over them, of which `null` removes a claim.
pub(crate) fn changed(claims: &Value, changes: &Value) -> Value {
    let mut claims = claims.as_object().unwrap().clone();
    claims.extend(changes.as_object().unwrap().clone());
    claims.retain(|_, value| !value.is_null());
    claims.into()
}

impl Site {
    fn visit(&mut self, path: &str, headers: &HeaderMap) -> Response {
        self.user_agents
            .extend(headers.get("user-agent").map(|name| name.to_str().unwrap().into()));
        self.visits.push(path.to_owned());
        match self.pages.get(path) {
            Some(Value::String(target)) => Redirect::temporary(target).into_response(),
            Some(page) => page.to_string().into_response(),
            None => StatusCode::NOT_FOUND.into_response(),
        }
    }
}
