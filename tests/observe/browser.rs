//! Headless Chromium, driven over its DevTools pipe.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::wait_until;

pub const MARKUP: &str = r#"<img src=x onerror="document.title='run'"> & </td>"#;

/// More than any view has links.
const MOST_TABS: usize = 1000;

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
        browser.call("Emulation.setFocusEmulationEnabled", json!({"enabled": true}));
        browser.visit(url);
        browser
    }

    /// Loads the page anew, as a colleague who is sent the address does.
    pub fn visit(&mut self, url: &str) {
        for url in ["about:blank", url] {
            self.call("Page.navigate", json!({"url": url}));
        }
    }

    pub fn address(&mut self) -> String {
        self.evaluate("location.href").as_str().unwrap().into()
    }

    pub fn become_a_phone(&mut self) {
        let screen = json!({"width": 360, "height": 740, "deviceScaleFactor": 1, "mobile": true});
        self.call("Emulation.setDeviceMetricsOverride", screen);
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
        self.press_enter();
    }

    /// Looks an id up, and waits for the view with that heading.
    #[track_caller]
    pub fn search(&mut self, id: &str, heading: &str) {
        self.enter("#wanted", id);
        self.wait_for_view(heading);
    }

    #[track_caller]
    pub fn wait_for_view(&mut self, heading: &str) {
        let is_read = "document.querySelector('#read').innerText.includes('read at') && subject.textContent";
        wait_until(&format!("the view {heading:?}"), || self.evaluate(is_read) == heading);
    }

    /// Presses Tab until the keyboard is on the link with that text.
    #[track_caller]
    pub fn tab_to(&mut self, link: &str) {
        let tab = json!({"type": "keyDown", "key": "Tab", "windowsVirtualKeyCode": 9});
        self.wait_for_text("main", link);
        for _ in 0..MOST_TABS {
            if self.text("a:focus") == link {
                return;
            }
            self.call("Input.dispatchKeyEvent", tab.clone());
        }
        panic!("the keyboard cannot reach {link:?}");
    }

    #[track_caller]
    pub fn follow(&mut self, link: &str) {
        self.tab_to(link);
        self.press_enter();
    }

    /// Each row of a table's body, with `|` between its cells.
    pub fn rows(&mut self, selector: &str) -> Vec<String> {
        let rows = format!("[...document.querySelectorAll({})]", json!(format!("{selector} tbody tr")));
        let texts = self.evaluate(&format!("{rows}.map(row => [...row.cells].map(cell => cell.innerText).join('|'))"));
        serde_json::from_value(texts).unwrap()
    }

    /// Users' text has stayed text, and nothing has failed.
    #[track_caller]
    pub fn assert_unharmed(&mut self) {
        assert_eq!(self.evaluate("document.querySelectorAll('main img').length"), 0);
        assert!(self.errors.is_empty(), "{:?}", self.errors);
    }

    fn press_enter(&mut self) {
        let key = json!({"type": "keyDown", "key": "Enter", "text": "\r", "windowsVirtualKeyCode": 13});
        self.call("Input.dispatchKeyEvent", key);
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
