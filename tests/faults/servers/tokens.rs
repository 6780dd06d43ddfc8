//! An identity provider with one client. Its tokens are JWTs with no signature, which Kafka can be told to take.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::net::{Ipv4Addr, TcpListener, TcpStream};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use serde_json::json;

use crate::support::now;

pub struct TokenServer {
    port: u16,
}

impl TokenServer {
    pub const CLIENT: &str = "shop";
    pub const SECRET: &str = "oidc-s3cret";
    /// Of the claims, after the header.
    pub const TOKENS_START: &str = "eyJleHAiOj";

    pub fn start(life: Duration) -> Self {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).unwrap();
        let port = listener.local_addr().unwrap().port();
        std::thread::spawn(move || listener.incoming().flatten().for_each(|client| drop(answer(&client, life))));
        Self { port }
    }

    pub fn url(&self) -> String {
        format!("http://127.0.0.1:{}/token", self.port)
    }

    /// A shell command that prints a new token.
    pub fn command(&self) -> String {
        format!("curl -fsS --noproxy '*' -u {}:{} {} | cut -d '\"' -f 4", Self::CLIENT, Self::SECRET, self.url())
    }
}

fn answer(mut client: &TcpStream, life: Duration) -> io::Result<()> {
    let mut request = BufReader::new(client);
    let head = Vec::from_iter(request.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()));
    let length = head.iter().find_map(|line| line.strip_prefix("Content-Length: ")?.parse().ok());
    request.read_exact(&mut vec![0; length.unwrap_or(0)])?;

    let login = BASE64_STANDARD.encode(format!("{}:{}", TokenServer::CLIENT, TokenServer::SECRET));
    let (status, body) = if head.iter().any(|line| line.ends_with(&login)) {
        let claims = format!(r#"{{"exp":{},"sub":"{}"}}"#, now() / 1000 + life.as_secs() as i64, TokenServer::CLIENT);
        let [header, claims] = [r#"{"alg":"none"}"#, &claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part));
        assert!(claims.starts_with(TokenServer::TOKENS_START));
        ("200 OK", json!({"access_token": format!("{header}.{claims}.")}))
    } else {
        ("401 Unauthorized", json!({"error": "invalid_client"}))
    };
    write!(client, "HTTP/1.0 {status}\r\nContent-Type: application/json\r\n\r\n{body}")
}
