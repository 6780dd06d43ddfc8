//! Runs `kafka.token_command`, and reads its token.

use std::{
    io,
    os::unix::process::CommandExt,
    process::{Command, Output, Stdio},
    sync::mpsc,
    thread,
    time::Duration,
};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::domain::Timestamp;

const TIMEOUT: Duration = Duration::from_secs(15);
/// For a token that does not state its expiry. MSK's last 15 minutes.
const ASSUMED_LIFE: Duration = Duration::from_mins(2);
/// A word this long in the command's complaint may be a token, or a part of one.
const SECRET_LENGTH: usize = 32;

pub struct Token {
    pub text: String,
    pub life: Duration,
}

/// What the command did. It never holds a token.
pub enum Failure {
    /// Running it again will not help.
    Wrong(String),
    Passing(String),
}

/// Blocks.
pub fn fetch(command: &str) -> Result<Token, Failure> {
    let Output { status, stdout, stderr } = run(command).map_err(|error| Failure::Passing(error.to_string()))?;
    let ended = || format!("ended with {status}{}", last_words(&String::from_utf8_lossy(&stderr)));
    match status.code() {
        Some(0) => Token::read(String::from_utf8_lossy(&stdout).trim(), Timestamp::now()),
        // The shell's codes for a program that cannot be run, or found.
        Some(126 | 127) => Err(Failure::Wrong(ended())),
        _ => Err(Failure::Passing(ended())),
    }
}

fn run(command: &str) -> io::Result<Output> {
    let mut shell = Command::new("/bin/sh");
    shell.args(["-c", command]).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    // In a group of its own, all that it starts can be ended with it.
    let child = shell.process_group(0).spawn().map_err(|error| io::Error::other(format!("did not start: {error}")))?;
    let (group, (sender, ended)) = (Pid::from_child(&child), mpsc::channel());
    thread::spawn(move || sender.send(child.wait_with_output()));
    ended.recv_timeout(TIMEOUT).unwrap_or_else(|_| {
        kill_process_group(group, Signal::KILL).ok();
        Err(io::Error::other(format!("did not finish in {TIMEOUT:?}")))
    })
}

fn last_words(complaint: &str) -> String {
    let Some(line) = complaint.trim().lines().last() else { return String::new() };
    let words = line.split(|letter: char| !letter.is_ascii_alphanumeric() && !"-_+=".contains(letter));
    let secrets = words.filter(|word| word.len() >= SECRET_LENGTH);
    let shown = secrets.fold(line.to_owned(), |line, secret| line.replace(secret, "<hidden>"));
    format!(" ({:.300})", shown.replace(char::is_control, " "))
}

impl Token {
    fn read(text: &str, now: Timestamp) -> Result<Self, Failure> {
        // As RFC 6750 spells one.
        if text.is_empty() || !text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-._~+/=".contains(&byte)) {
            return Err(Failure::Wrong("must print a token, and nothing else".into()));
        }
        match expiry_of_jwt(text) {
            Some(expiry) if expiry <= now => Err(Failure::Passing("printed a token that has expired".into())),
            expiry => Ok(Self { text: text.into(), life: expiry.map_or(ASSUMED_LIFE, |expiry| expiry.since(now)) }),
        }
    }
}

fn expiry_of_jwt(token: &str) -> Option<Timestamp> {
    let claims = BASE64_URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?.trim_end_matches('=')).ok()?;
    let seconds = serde_json::from_slice::<serde_json::Value>(&claims).ok()?.get("exp")?.as_f64()?;
    Some(Timestamp((seconds * 1000.0) as i64))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_token_lives_until_its_exp_if_it_is_a_jwt_with_one() {
        let jwt = |claims| format!("e30.{}.c2ln", BASE64_URL_SAFE_NO_PAD.encode(claims));
        for (token, life) in [
            (jwt(r#"{"exp":1060}"#), Some(Duration::from_secs(60))),
            (jwt(r#"{"exp":1000.5}"#), Some(Duration::from_millis(500))),
            (jwt(r#"{"exp":1000}"#), None),
            (jwt(r#"{"exp":-1e300}"#), None),
            (jwt("{}"), Some(ASSUMED_LIFE)),
            ("aHR0cHM6Ly9rYWZrYS51cy1lYXN0LTE".into(), Some(ASSUMED_LIFE)),
            (r#"{"access_token":"abc"}"#.into(), None),
            ("Bearer abc".into(), None),
            (String::new(), None),
        ] {
            assert_eq!(Token::read(&token, Timestamp(1_000_000)).ok().map(|token| token.life), life, "{token}");
        }
    }
}
