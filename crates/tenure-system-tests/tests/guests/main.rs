//! The real binary on another kernel, under QEMU: NFS and SMB there, and a store shared with the host.

mod features;
mod file_servers;
mod second_kernel;

/// Makes a test of each scenario for each of NFSv3, NFSv4 and SMB.
#[macro_export]
macro_rules! on_each_protocol {
    ($($scenario:ident),+ $(,)?) => {
        $crate::on_each_protocol!(@ nfs3 Nfs3 $($scenario)+);
        $crate::on_each_protocol!(@ nfs4 Nfs4 $($scenario)+);
        $crate::on_each_protocol!(@ smb Smb $($scenario)+);
    };
    (@ $module:ident $protocol:ident $($scenario:ident)+) => {
        mod $module {
            use tenure_system_tests::guest::file_server::{Protocol, Scenario};
            $(#[test]
            fn $scenario() {
                super::$scenario(&mut Scenario::on(Protocol::$protocol));
            })+
        }
    };
}
