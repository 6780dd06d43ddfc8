//! A server process with a temporary folder.

use std::fs::{self, File};
use std::net::{Ipv4Addr, TcpListener, UdpSocket};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use tempfile::TempDir;

use crate::support::wait_until;

/// The programs that `scripts/services install` downloads.
pub fn tools() -> PathBuf {
    let services = std::env::var_os("STOCKD_SERVICES_DIR").unwrap_or_else(|| ".services".into());
    let tools = Path::new(env!("CARGO_MANIFEST_DIR")).join(services).join("tools");
    assert!(tools.is_dir(), "{} is missing: run scripts/services install", tools.display());
    tools
}

/// Taken from below the ephemeral range, where no outgoing connection can claim it while its server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next = || 21_000 + ((std::process::id() * 211 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 11_000) as u16;
    // Holding the UDP port of that number keeps other test binaries from choosing it too.
    let claim = |address| UdpSocket::bind(address).map(std::mem::forget).and_then(|()| TcpListener::bind(address));
    std::iter::repeat_with(next).find(|&port| claim((Ipv4Addr::LOCALHOST, port)).is_ok()).unwrap()
}

/// Runs a program to its end, and returns what it printed.
pub fn run(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("{command:?}: {error}"));
    let (stdout, stderr) = (String::from_utf8_lossy(&output.stdout), String::from_utf8_lossy(&output.stderr));
    assert!(output.status.success(), "{command:?} failed:\n{stdout}{stderr}");
    stdout.into_owned()
}

pub struct Process {
    command: Command,
    child: Option<Child>,
    dir: TempDir,
}

impl Process {
    /// Prepares `command` to run in `dir`.
    pub fn new(mut command: Command, dir: TempDir) -> Self {
        let log = File::create(dir.path().join("server.log")).unwrap();
        command.current_dir(&dir).stdin(Stdio::null()).stdout(log.try_clone().unwrap()).stderr(log);
        Self { command, child: None, dir }
    }

    pub fn start(&mut self, answers: impl Fn() -> bool) {
        let command = &mut self.command;
        let child = self.child.insert(command.spawn().unwrap_or_else(|error| panic!("{command:?}: {error}")));
        wait_until(&format!("{} to answer", command.get_program().display()), || {
            if let Some(status) = child.try_wait().unwrap() {
                let log = fs::read_to_string(self.dir.path().join("server.log")).unwrap_or_default();
                panic!("{command:?} ended with {status}:\n{log}");
            }
            answers()
        });
    }

    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// Waits for it to end by itself, and adds a flag for its next start.
    #[allow(dead_code, reason = "tests/observe uses it")]
    pub fn end_and_add(&mut self, flag: &str) {
        self.child.take().unwrap().wait().unwrap();
        self.command.arg(flag);
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        if let Some(mut child) = self.child.take() {
            let _ = child.kill();
            let _ = child.wait();
        }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}
