//! Work that begins under a tenure and may end after it.

use std::error::Error;
use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;
use std::{fs, str};

use serde_json::{Value, json};
use tenure::Fence;

type Outcome = Result<&'static str, Box<dyn Error>>;

pub struct Effects {
    pub fence: Fence,
    pub directory: PathBuf,
    pub probe: PathBuf,
}

impl Effects {
    pub fn report(&self, name: &str, effect: fn(&Self) -> Outcome) {
        let line = match effect(self) {
            Ok(outcome) => json!({"effect": name, "outcome": outcome}),
            Err(why) => json!({"effect": name, "outcome": "failed", "why": why.to_string()}),
        };
        println!("{line}");
    }

    pub fn write_identity(&self) -> Outcome {
        let identity = json!({"machine": self.ask("identity")?, "epoch": self.fence.epoch()});
        self.save("boot-identity.json", &identity)?;
        Ok("written")
    }

    /// A snapshot that comes too late is no failure: the successor takes its own.
    pub fn take_snapshot(&self) -> Outcome {
        let snapshot = json!({"deployment": self.ask("deployment")?});
        match self.save("snapshot.json", &snapshot) {
            Ok(()) => Ok("written"),
            Err(tenure::Error::Lost { .. } | tenure::Error::Unverified { .. }) => Ok("fenced"),
            Err(other) => Err(other.into()),
        }
    }

    /// The stamp comes last, so a successor takes up a re-probe that was cut short.
    pub fn reprobe(&self) -> Outcome {
        let mut collection: Value = match fs::read(self.directory.join("collection.json")) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok("idle"),
            read => serde_json::from_slice(&read?)?,
        };
        if collection["frozenAt"].is_null() || !collection["unfrozenAt"].is_null() {
            return Ok("idle");
        }
        self.ask("collection")?;

        collection["frozen"] = false.into();
        self.save("collection.json", &collection)?;
        self.record_once(&json!({"event": "unfrozen", "frozenAt": collection["frozenAt"]}))?;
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

    fn ask(&self, subject: &str) -> Result<String, Box<dyn Error>> {
        let answer = Command::new(&self.probe).arg(subject).output()?;
        if !answer.status.success() {
            return Err(format!("the probe of {subject} ended with {}", answer.status).into());
        }
        Ok(str::from_utf8(&answer.stdout)?.trim().to_owned())
    }

    fn save(&self, name: &str, content: &Value) -> Result<(), tenure::Error> {
        let content = content.to_string();
        self.fence
            .write(self.directory.join(name), content.as_bytes())
    }
}
