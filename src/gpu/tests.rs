//! Tests of the driver layer, with the kernel in cuda/simt/module.cu.

use bytemuck::NoUninit;

use super::{
    card::Gpu,
    cuda::SIMT,
    memory::{Buffer, MutPointer},
    stream::Stream,
};

const REVERSE_THREADS: usize = 256;

#[derive(Clone, Copy, NoUninit)]
#[repr(C)]
struct ReverseArgs {
    words: MutPointer<u32>,
    rounds: u64,
}

/// One stream reverses each block's words an odd number of times, and another reads them. Returns
/// whether it saw the result.
fn sees_the_reversal(gpu: &Gpu, rounds: u64, follows: bool) -> bool {
    let (mut first, mut second) = (Stream::new(gpu).unwrap(), Stream::new(gpu).unwrap());
    let mut words: Vec<u32> = (0..3 * REVERSE_THREADS as u32).collect();
    let buffer = first.buffer_with(&words).unwrap();
    let arguments = ReverseArgs { words: buffer.pointer(), rounds };
    first.launch(&SIMT, "reverse", [3, 1, 1], REVERSE_THREADS, &arguments).unwrap();
    if follows {
        second.follow(&first.record().unwrap()).unwrap();
    }
    let mut found = vec![0u32; words.len()];
    second.download(&mut [(buffer.view().cast(), bytemuck::cast_slice_mut(&mut found))]).unwrap();
    words.chunks_mut(REVERSE_THREADS).for_each(<[u32]>::reverse);
    found == words
}

fn orders_warps_and_streams(gpu: &Gpu, rounds: u64) {
    assert!(sees_the_reversal(gpu, rounds, true));
    assert!(!sees_the_reversal(gpu, rounds, false), "the test cannot tell that an event is missing");
}

#[test]
fn barriers_and_events_order_the_emulator() {
    orders_warps_and_streams(&Gpu::emulated(), 3);
}

#[test]
#[ignore = "needs a GPU"]
fn barriers_and_events_order_a_gpu() {
    orders_warps_and_streams(&Gpu::open(0, None).unwrap(), 1_000_001);
}

#[cfg(feature = "ffmpeg")]
#[test]
fn rows_are_copied_between_strides() {
    let mut stream = Stream::new(&Gpu::emulated()).unwrap();
    let (from, to) = (stream.buffer_with(b"ab.cd").unwrap(), stream.buffer_with(b"------").unwrap());
    let (size, mut found) = (crate::picture::PlaneSize { row_bytes: 2, rows: 2 }, [0; 6]);
    stream.copy_rows((from.view(), 3), (to.view(), 4), size).unwrap();
    stream.download(&mut [(to.view(), &mut found)]).unwrap();
    assert_eq!(&found, b"ab--cd");
}

#[test]
fn the_emulator_refuses_arguments_of_another_type() {
    let mut stream = Stream::new(&Gpu::emulated()).unwrap();
    assert!(stream.launch(&SIMT, "reverse", [1, 1, 1], REVERSE_THREADS, &[0u64; 2]).is_err());
}

#[test]
#[should_panic(expected = "a copy of 9 bytes has a view of 8")]
fn a_copy_cannot_pass_its_view() {
    let gpu = Gpu::emulated();
    let buffer = Buffer::<u32>::new(&gpu, 3).unwrap();
    _ = Stream::new(&gpu).unwrap().upload(&[(buffer.slice(1..).cast(), &[0; 9])]);
}
