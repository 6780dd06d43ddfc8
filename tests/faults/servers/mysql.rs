//! A MySQL server with the binary log and full flushing on.

use std::fs::File;
use std::process::Command;

use tempfile::{NamedTempFile, TempDir};

use super::Certificates;
use super::process::{Process, free_port, run, tools};

pub struct Mysql {
    pub port: u16,
    process: Process,
}

pub struct Backup(NamedTempFile);

impl Mysql {
    pub fn start() -> Self {
        Self::with(&[])
    }

    pub fn with_tls(certificates: &Certificates) -> Self {
        Self::with(&[format!("--ssl-cert={}", certificates.certificate), format!("--ssl-key={}", certificates.key)])
    }

    fn with(flags: &[String]) -> Self {
        let (dir, port) = (TempDir::new().unwrap(), free_port());
        let mysqld = || {
            let mut command = Command::new(tools().join("servers/bin/mysqld"));
            // Only root may choose the user, and root must; anyone else gets a warning.
            command.args(["--no-defaults", "--user=root", "--performance-schema=OFF", "--datadir"]);
            command.arg(dir.path().join("data"));
            command
        };
        run(mysqld().arg("--initialize-insecure"));
        let mut command = mysqld();
        command.args(["--bind-address=127.0.0.1", &format!("--port={port}"), "--socket=mysql.sock", "--mysqlx=OFF"]);
        command.args(["--log-bin=binlog", "--sync-binlog=1", "--innodb-buffer-pool-size=512M"]).args(flags);
        let mut mysql = Self { port, process: Process::new(command, dir) };
        mysql.restart();
        mysql
    }

    pub fn kill(&mut self) {
        self.process.kill();
    }

    pub fn restart(&mut self) {
        let port = self.port;
        self.process.start(|| client("mysql", port).arg("--execute=SELECT 1").output().unwrap().status.success());
    }

    #[allow(dead_code, reason = "tests/observe uses it")]
    pub fn restart_with(&mut self, flag: &str) {
        self.run("SHUTDOWN");
        self.process.end_and_add(flag);
        self.restart();
    }

    pub fn url(&self) -> String {
        format!("mysql://root@127.0.0.1:{}", self.port)
    }

    /// Runs statements in one session, as root.
    pub fn run(&self, statements: &str) {
        run(client("mysql", self.port).args(["--execute", statements]));
    }

    pub fn back_up(&self, database: &str) -> Backup {
        let file = NamedTempFile::new().unwrap();
        let flags = ["--single-transaction", "--add-drop-database", "--databases", database];
        run(client("mysqldump", self.port).args(flags).stdout(file.reopen().unwrap()));
        Backup(file)
    }

    pub fn restore(&self, backup: &Backup) {
        run(client("mysql", self.port).stdin(File::open(&backup.0).unwrap()));
    }
}

fn client(program: &str, port: u16) -> Command {
    let mut command = Command::new(tools().join("servers/bin").join(program));
    command.args(["--no-defaults", "--host=127.0.0.1", &format!("--port={port}"), "--user=root"]);
    command
}
