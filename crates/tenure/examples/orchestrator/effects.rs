//! Work that begins under a tenure and may end after it.

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, str};

use serde_json::{Value, json};
use tenure::Fence;

pub type Outcome = Result<&'static str, Box<dyn Error>>;

pub struct Effects {
    pub fence: Fence,
    pub directory: PathBuf,
    pub probe: Probe,
}

impl Effects {
    /// Once in a tenure.
    pub fn write_identity(&self) -> Outcome {
        if self.load("boot-identity.json")?["epoch"] == self.fence.epoch() {
            return Ok("idle");
        }
        let identity = json!({"machine": self.probe.ask("identity")?, "epoch": self.fence.epoch()});
        self.save("boot-identity.json", &identity)?;
        Ok("written")
    }

    /// A snapshot that comes too late is no failure: the successor takes its own.
    pub fn take_snapshot(&self) -> Outcome {
        let snapshot = json!({"deployment": self.probe.ask("deployment")?});
        match self.save("snapshot.json", &snapshot) {
            Ok(()) => Ok("written"),
            Err(tenure::Error::Lost { .. } | tenure::Error::Unverified { .. }) => Ok("fenced"),
            Err(other) => Err(other.into()),
        }
    }

    /// Thaws a frozen collection in three steps, each only while the probe finds it healthy.
    ///
    /// The stamp comes last, so a successor takes up a re-probe that was cut short.
    pub fn reprobe(&self) -> Outcome {
        let mut collection = self.load("collection.json")?;
        if collection["frozenAt"].is_null() || !collection["unfrozenAt"].is_null() {
            return Ok("idle");
        }

        self.probe.ask("unfreeze")?;
        collection["frozen"] = false.into();
        self.save("collection.json", &collection)?;

        self.probe.ask("record")?;
        self.record_once(&json!({"event": "unfrozen", "frozenAt": collection["frozenAt"]}))?;

        self.probe.ask("stamp")?;
        collection["unfrozenAt"] = jiff::Timestamp::now().to_string().into();
        self.save("collection.json", &collection)?;
        Ok("unfrozen")
    }

    fn record_once(&self, event: &Value) -> Result<(), tenure::Error> {
        let (ledger, event) = (self.directory.join("ledger.jsonl"), event.to_string());
        tenure::locks::append(ledger, Duration::from_secs(10), |ledger| {
            if io::read_to_string(&*ledger)?
                .lines()
                .any(|line| line == event)
            {
                return Ok(());
            }
            // An append is no fenced write, so check at the last moment.
            self.fence.check().map_err(io::Error::other)?;
            writeln!(ledger, "{event}")
        })
    }

    /// A file that is missing is `null`.
    fn load(&self, name: &str) -> io::Result<Value> {
        match fs::read(self.directory.join(name)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(Value::Null),
            read => Ok(serde_json::from_slice(&read?)?),
        }
    }

    fn save(&self, name: &str, content: &Value) -> Result<(), tenure::Error> {
        let content = content.to_string();
        self.fence
            .write(self.directory.join(name), content.as_bytes())
    }
}

/// A program that looks at the outside world.
pub struct Probe(pub PathBuf);

impl Probe {
    pub fn ask(&self, subject: &str) -> Result<String, Box<dyn Error>> {
        let answer = Command::new(&self.0).arg(subject).output()?;
        if !answer.status.success() {
            return Err(format!("the probe of {subject} ended with {}", answer.status).into());
        }
        Ok(str::from_utf8(&answer.stdout)?.trim().to_owned())
    }
}
