//! Headless Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::wait_until;

/// Chromium reads commands from descriptor 3 and answers on 4. It ends when 3 closes.
const LAUNCH: &str = r#"exec "${CHROMIUM:-chromium}" --headless --no-sandbox --disable-gpu --disable-dev-shm-usage \
    --disable-background-networking --no-proxy-server --host-resolver-rules="MAP * ~NOTFOUND, EXCLUDE 127.0.0.1" \
    --remote-debugging-pipe --user-data-dir="$0" 3<&0 4>&1 </dev/null >/dev/null 2>&1"#;

pub struct Browser {
    process: Child,
    answers: BufReader<ChildStdout>,
    session: Option<Value>,
    calls: u64,
    /// The page's uncaught exceptions, and what its content policy blocked.
    pub errors: Vec<Value>,
    _profile: TempDir,
}

impl Browser {
    pub fn open(url: &str) -> Self {
        let profile = TempDir::new().unwrap();
        let mut command = Command::new("sh");
        command.args(["-c", LAUNCH]).arg(profile.path()).stdin(Stdio::piped()).stdout(Stdio::piped());
        let mut process = command.spawn().unwrap();
        let answers = BufReader::new(process.stdout.take().unwrap());
        let mut browser = Self { process, answers, session: None, calls: 0, errors: Vec::new(), _profile: profile };
        let tab = browser.call("Target.createTarget", json!({"url": "about:blank"}));
        let attached = browser.call("Target.attachToTarget", json!({"targetId": tab["targetId"], "flatten": true}));
        browser.session = Some(attached["sessionId"].clone());
        browser.call("Runtime.enable", json!({}));
        browser.call("Log.enable", json!({}));
        browser.call("Page.navigate", json!({"url": url}));
        browser
    }

    pub fn evaluate(&mut self, script: &str) -> Value {
        self.call("Runtime.evaluate", json!({"expression": script, "returnByValue": true}))["result"]["value"].take()
    }

    /// What a user sees in an element: nothing, if it is hidden.
    pub fn text(&mut self, selector: &str) -> String {
        let script = format!("(e => e?.checkVisibility() && e.innerText)(document.querySelector({}))", json!(selector));
        self.evaluate(&script).as_str().unwrap_or_default().into()
    }

    #[track_caller]
    pub fn wait_for_text(&mut self, selector: &str, text: &str) {
        wait_until(&format!("{selector} to show {text:?}"), || self.text(selector).contains(text));
    }

    /// Types over what is in a field, and presses Enter.
    pub fn enter(&mut self, selector: &str, text: &str) {
        self.evaluate(&format!(
            "(field => (field.focus(), field.select()))(document.querySelector({}))",
            json!(selector)
        ));
        self.call("Input.insertText", json!({"text": text}));
        self.call("Input.dispatchKeyEvent", json!({"type": "keyDown", "key": "Enter", "text": "\r"}));
    }

    fn call(&mut self, method: &str, parameters: Value) -> Value {
        self.calls += 1;
        let mut call = json!({"id": self.calls, "method": method, "params": parameters});
        if let Some(session) = &self.session {
            call["sessionId"] = session.clone();
        }
        let _ = self.process.stdin.as_mut().unwrap().write_all(format!("{call}\0").as_bytes());
        loop {
            let mut bytes = Vec::new();
            self.answers.read_until(0, &mut bytes).unwrap();
            assert_eq!(bytes.pop(), Some(0), "Chromium ended: install chromium, or name the program in CHROMIUM");
            let mut message: Value = serde_json::from_slice(&bytes).unwrap();
            if message["id"] == self.calls {
                assert!(message["error"].is_null(), "{method}: {message}");
                return message["result"].take();
            }
            if message["method"] == "Runtime.exceptionThrown" || message["params"]["entry"]["source"] == "security" {
                self.errors.push(message);
            }
        }
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        // Waiting closes its input first.
        let _ = self.process.wait();
    }
}
