//! What differs between Linux and macOS. `None` always means "cannot tell".

#[cfg(target_os = "linux")]
#[cfg_attr(tenure_portable, allow(dead_code))]
mod linux;
#[cfg(all(target_os = "linux", not(tenure_portable)))]
pub(crate) use linux::*;

#[cfg(any(target_os = "macos", tenure_portable))]
mod portable;
#[cfg(any(target_os = "macos", tenure_portable))]
pub(crate) use portable::*;

/// Whether this is the code for macOS, which `--cfg tenure_portable` selects on Linux too.
pub(crate) const IS_PORTABLE: bool = cfg!(any(target_os = "macos", tenure_portable));
