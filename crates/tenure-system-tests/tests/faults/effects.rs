//! The two ways to fence an effect, at their real size and with a real database.

use tenure_system_tests::need_program;
use tenure_testkit::{Arena, LONG};

#[test]
fn a_gibibyte_is_written_within_16_mib_of_memory() {
    let arena = Arena::new();
    let write = r#"head -c 1G /dev/zero | (ulimit -d 16384; exec "$TENURE" write big)"#;
    assert!(arena.command("", LONG, write).status().unwrap().success());
    assert_eq!(arena.path("big").metadata().unwrap().len(), 1 << 30);
}

#[test]
fn the_epoch_fences_an_sql_update() {
    need_program("sqlite3");
    let arena = Arena::new();
    let table = "CREATE TABLE jobs(id, state, epoch); INSERT INTO jobs VALUES (1, 'new', 0)";
    arena.expect_of(0, &format!(r#"sqlite3 db "{table}""#));
    arena.script(
        "update",
        r#"sqlite3 db "UPDATE jobs SET state = '$1', epoch = $TENURE_EPOCH
        WHERE id = 1 AND epoch <= $TENURE_EPOCH; SELECT state FROM jobs""#,
    );
    let deposed = arena.expect(0, "run job -- printenv TENURE_EPOCH").stdout;
    arena.expect(0, "run job -- ./update current");
    let late = format!("TENURE_EPOCH={} ./update late", deposed.trim());
    assert_eq!(arena.expect_of(0, &late).stdout, "current\n");
}
