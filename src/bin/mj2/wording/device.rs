//! Errors of opening and using a device.

use std::error::Error;

use mj2enc::{NoGpu, Shortage};

pub fn word(error: &(dyn Error + 'static)) -> Option<String> {
    match error.downcast_ref()? {
        mj2enc::Error::OutOfMemory(Shortage::Gpu { .. } | Shortage::GpuDriver) => {
            Some(format!("{error}; free some, or use --backend cpu"))
        }
        mj2enc::Error::OutOfMemory(Shortage::GpuCap { .. })
        | mj2enc::Error::NoGpu(NoGpu::CapUnderDriver { .. }) => {
            Some(format!("{error}; raise --gpu-memory, or use --backend cpu"))
        }
        _ => None,
    }
}
