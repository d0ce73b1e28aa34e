//! The encoder's interface, ahead of its implementation.
#![allow(unused_variables, missing_docs, clippy::all)]
use crate::*;
use bytes::Bytes;
use std::time::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Backend {
    #[default]
    Auto,
    Gpu,
    Cpu,
    /// The CUDA sources run on the host (slow: small pictures only). Faults are injected with
    /// `MJ2_EMULATOR_MEMORY=bytes` (size of the card) and `MJ2_EMULATOR_FAIL_AT=n` (the nth launch fails).
    #[cfg(feature = "emulator")]
    Emulator,
}
#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    pub backend: Backend,
    /// CPU threads; all cores unless set.
    pub threads: Option<usize>,
    /// CUDA ordinals; empty means card 0.
    pub gpus: Vec<usize>,
}
/// Cheap to clone, Send + Sync; serves any number of encoders.
#[derive(Clone)]
pub struct Device;
/// Pooled; pinned when the device is a GPU; 64-byte aligned; contents unspecified.
pub struct HostBuffer(Vec<u8>);
impl std::ops::Deref for HostBuffer {
    type Target = [u8];
    fn deref(&self) -> &[u8] {
        &self.0
    }
}
impl std::ops::DerefMut for HostBuffer {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}
impl AsRef<[u8]> for HostBuffer {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}
#[derive(Clone, Copy, Debug, Default, serde::Serialize)]
pub struct BusSpeed {
    pub upload: f64,
    pub download: f64,
    pub both_ways: f64,
}
impl Device {
    pub fn open(options: &DeviceOptions) -> Result<Self> {
        Ok(Self)
    }
    /// Never `Auto`.
    pub fn backend(&self) -> Backend {
        Backend::Cpu
    }
    /// "NVIDIA H100 80GB HBM3" or "16 threads, AVX2".
    pub fn name(&self) -> &str {
        ""
    }
    /// Why `Auto` did not take the GPU.
    pub fn fallback_reason(&self) -> Option<&str> {
        None
    }
    pub fn threads(&self) -> usize {
        1
    }
    pub fn allocate(&self, len: usize) -> Result<HostBuffer> {
        Ok(HostBuffer(vec![0; len]))
    }
    /// Copies a frame into GPU memory; an error on the CPU back end.
    pub fn upload(&self, frame: &Frame) -> Result<Frame> {
        Err(Error::Closed)
    }
    /// Bytes per second from pinned memory, measured now; `None` on the CPU back end.
    pub fn measure_bus(&self) -> Result<Option<BusSpeed>> {
        Ok(None)
    }
    /// Bytes of GPU memory held by this device's encoders now.
    pub fn gpu_memory(&self) -> usize {
        0
    }
}
impl Config {
    /// Checks everything, allocating nothing large and touching no GPU.
    pub fn check(&self) -> Result<()> {
        self.format.check()
    }
    /// The format of the codestreams: `format`, unless converted.
    pub fn coded_format(&self) -> Format {
        self.format
    }
    /// The cap on each codestream, if the rate has one.
    pub fn byte_cap(&self) -> Option<u64> {
        None
    }
}
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Packet {
    /// The frame's place among those sent, from 0.
    pub index: u64,
    /// SOC to EOC. `data.len() + 8` as a big-endian u32 never holds the bytes FF 4F (the encoder
    /// sees to that within the cap). Drop it soon: it is pooled memory.
    pub data: Bytes,
    /// Summed over the frame's samples (see `Format::psnr`); 0 when lossless. Measured on the
    /// reconstructed frame under `Rate::Psnr`, estimated from the wavelet domain otherwise.
    pub squared_error: f64,
}
pub struct Encoder;
pub struct FrameSender;
pub struct PacketReceiver;
#[derive(Clone, Debug)]
pub struct StageTime {
    pub stage: &'static str,
    pub time: Duration,
}
impl Encoder {
    pub fn new(config: &Config, device: &Device) -> Result<Self> {
        Err(Error::Closed)
    }
    /// Waits while the queue is full; never deadlocks.
    pub fn send_frame(&mut self, frame: Frame) -> Result<()> {
        Err(Error::Closed)
    }
    /// The next packet in order. Before `flush`: `None` if not ready. After: waits; `None` at the end.
    pub fn receive_packet(&mut self) -> Result<Option<Packet>> {
        Err(Error::Closed)
    }
    pub fn flush(&mut self) {}
    /// Sends the frames, flushes and collects all packets.
    pub fn encode_all(self, frames: impl IntoIterator<Item = Frame>) -> Result<Vec<Packet>> {
        Err(Error::Closed)
    }
    /// Most frames per launch.
    pub fn batch(&self) -> usize {
        1
    }
    /// Two halves for two threads, joined by bounded queues.
    pub fn split(self) -> (FrameSender, PacketReceiver) {
        (FrameSender, PacketReceiver)
    }
    /// Codes one warm batch (cycling `frames`) with nothing overlapped; time per frame in each stage.
    pub fn profile(config: &Config, device: &Device, frames: &[Frame]) -> Result<Vec<StageTime>> {
        Err(Error::Closed)
    }
}
impl FrameSender {
    /// Waits while the queue is full. `Error::Closed` once the receiver has failed or is dropped.
    /// Dropping the sender ends the stream.
    pub fn send(&mut self, frame: Frame) -> Result<()> {
        Err(Error::Closed)
    }
}
impl Iterator for PacketReceiver {
    type Item = Result<Packet>;
    /// Waits for the next packet in order.
    fn next(&mut self) -> Option<Self::Item> {
        None
    }
}
