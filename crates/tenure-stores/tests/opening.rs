//! Stores and fences from names and from the environment.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, fs};

use tempfile::tempdir;
use tenure::{Error, Role};
use tenure_stores::{inherited_fence, open, open_default};

#[test]
fn a_path_is_read_as_it_was_meant() {
    let directory = tempdir().unwrap();
    let real = directory.path().canonicalize().unwrap();
    let typed = format!(" {}\r\n", real.display());
    assert_eq!(open(typed).unwrap().path(), Some(&*real));

    fs::create_dir(real.join("etcd:")).unwrap();
    let like_a_url = format!("{}/etcd://", real.display());
    assert_eq!(open(like_a_url).unwrap().path(), Some(&*real.join("etcd:")));
}

#[test]
fn a_name_of_no_store_is_refused_in_printable_words() {
    for (name, cause) in [(" ", "empty"), ("\x1b[2J://x", "no kind of store")] {
        let error = open(name).unwrap_err();
        assert!(matches!(error, Error::Invalid { .. }));
        let message = error.to_string();
        assert!(message.contains(cause) && !message.contains('\x1b'));
    }
}

#[test]
fn another_form_of_a_postgresql_address_is_refused_without_its_password() {
    for name in ["host=db password=secret", "postgres:/app:secret@db/shop"] {
        let message = open(name).unwrap_err().to_string();
        assert!(message.contains("postgres://") && !message.contains("secret"));
    }
}

/// Runs the calling test again in a child with only these variables, and gives what it printed.
fn in_child(variables: &[(&str, &OsStr)]) -> String {
    let mut child = Command::new(env::current_exe().unwrap());
    let test = std::thread::current().name().unwrap().to_owned();
    child.args([&test, "--exact", "--nocapture"]).env_clear();
    child.env("IS_CHILD", "1").envs(variables.iter().copied());
    String::from_utf8(child.output().unwrap().stdout).unwrap()
}

#[test]
fn the_default_is_the_variable_or_else_the_users_own_store() {
    if env::var_os("IS_CHILD").is_some() {
        return println!("{:?}", open_default().map(|it| it.location().to_owned()));
    }
    let (home, named) = (tempdir().unwrap(), tempdir().unwrap());
    let at_home = ("HOME", home.path().as_os_str());
    let opened = in_child(&[at_home, ("TENURE_STORE", named.path().as_os_str())]);
    assert!(opened.contains(named.path().to_str().unwrap()), "{opened}");
    assert!(in_child(&[at_home, ("TENURE_STORE", "".as_ref())]).contains("empty"));
    assert!(!home.path().join(".local").exists());
    assert!(in_child(&[at_home]).contains(".local/state/tenure\")"));
}

#[test]
fn a_child_has_the_fence_for_as_long_as_the_tenure_lasts() {
    if env::var_os("IS_CHILD").is_some() {
        return println!("{:?}", inherited_fence().map(|fence| fence.epoch()));
    }
    let directory = tempdir().unwrap();
    let store = open(directory.path()).unwrap();
    let lease = store.claim(&Role::new("job").unwrap()).acquire().unwrap();
    let token = format!("{}\n", lease.token());
    let variables = [
        ("TENURE_STORE", store.location()),
        ("TENURE_ROLE", "job".as_ref()),
        ("TENURE_TOKEN", token.as_ref()),
    ];
    assert!(in_child(&variables).contains(&format!("Ok({})", lease.epoch())));
    assert!(in_child(&variables[..2]).contains("TENURE_TOKEN is not set"));
    lease.release().unwrap();
    assert!(in_child(&variables).contains("is over"));
}
