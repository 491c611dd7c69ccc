//! Gives every codec of a protocol the same bytes.

use std::hint::black_box;
use std::path::Path;

use criterion::{BatchSize, Bencher, Criterion, Throughput};

/// A single frame is decoded or encoded this many times in a row, as if from one read.
pub const BATCH: usize = 64;

pub struct Protocol {
    pub name: &'static str,
    pub frames: Vec<(&'static str, Vec<u8>)>,
    /// Real traffic, a frame at a time.
    pub stream: Vec<Vec<u8>>,
    pub codecs: Vec<Codec>,
}

pub struct Codec {
    pub name: &'static str,
    /// Decodes all of the input.
    pub decode: fn(&mut Bencher, &Input),
    /// Encodes the value of this frame [`BATCH`] times, into a buffer that has room.
    pub encode: fn(&mut Bencher, &[u8]),
}

pub struct Input {
    bytes: Vec<u8>,
    frames: usize,
}

impl Input {
    /// Times `next`, which gives the length of the frame that it read.
    #[inline]
    pub fn walk(&self, bencher: &mut Bencher, mut next: impl FnMut(&[u8]) -> usize) {
        bencher.iter(|| {
            let mut rest = black_box(&self.bytes[..]);
            for _ in 0..self.frames {
                rest = &rest[next(rest)..];
            }
            assert!(rest.is_empty());
        });
    }

    /// Times `next`, which takes a frame off a buffer. Filling the buffer is not timed.
    #[inline]
    pub fn drain<B: AsRef<[u8]>>(
        &self,
        bencher: &mut Bencher,
        fill: fn(&[u8]) -> B,
        mut next: impl FnMut(&mut B),
    ) {
        let run = |buffer: &mut B| {
            (0..self.frames).for_each(|_| next(buffer));
            assert!(buffer.as_ref().is_empty());
        };
        bencher.iter_batched_ref(|| fill(&self.bytes), run, BatchSize::NumIterations(8));
    }
}

/// Defines `read`, which gives the first frame and its length, and `decode_all` for a [`Codec`].
/// Our three crates have the same names and share no type, so a function cannot do it.
macro_rules! our_decoder {
    ($protocol:ident, $frame:ident) => {
        fn read(input: &[u8]) -> ($frame<'_>, usize) {
            use $protocol::wire::{Decoded, MaxSize, decode};

            match decode(input, MaxSize::ANY) {
                Ok(Decoded::Complete { value, used }) => (value, used),
                other => panic!("{other:?}"),
            }
        }

        fn decode_all(bencher: &mut criterion::Bencher, input: &$crate::codecs::Input) {
            use $protocol::wire::{Decoded, MaxSize, decode};

            input.walk(bencher, |bytes| {
                match std::hint::black_box(&decode(bytes, MaxSize::ANY)) {
                    Ok(Decoded::Complete { used, .. }) => *used,
                    other => panic!("{other:?}"),
                }
            });
        }
    };
}
pub(crate) use our_decoder;

/// Times an encoder that writes into a slice.
#[inline]
pub fn fill_slice<T>(bencher: &mut Bencher, value: &T, encode: impl Fn(&T, &mut [u8]) -> usize) {
    let mut buffer = vec![0; 256 * BATCH];
    bencher.iter(|| {
        let mut rest = &mut buffer[..];
        for _ in 0..BATCH {
            let len = encode(black_box(value), rest);
            rest = &mut rest[len..];
        }
        black_box(&buffer);
    });
}

impl Protocol {
    pub fn measure(&self, criterion: &mut Criterion) {
        let mut compare = |name: String, frames: usize, run: &dyn Fn(&Codec, &mut Bencher)| {
            let mut group = criterion.benchmark_group(name);
            group.throughput(Throughput::Elements(frames as u64));
            for codec in &self.codecs {
                group.bench_function(codec.name, |bencher| run(codec, bencher));
            }
        };
        for (case, frame) in &self.frames {
            let input = Input {
                bytes: frame.repeat(BATCH),
                frames: BATCH,
            };
            compare(format!("decode {case}"), BATCH, &|codec, b| {
                (codec.decode)(b, &input)
            });
            compare(format!("encode {case}"), BATCH, &|codec, b| {
                (codec.encode)(b, frame)
            });
        }
        let input = Input {
            bytes: self.stream.concat(),
            frames: self.stream.len(),
        };
        compare(
            format!("stream {}", self.name),
            input.frames,
            &|codec, b| (codec.decode)(b, &input),
        );
    }
}

/// The frames of a crate's captured streams, in both directions. `first` gives the length of the
/// first frame, and whether every peer can read its kind.
pub fn captured(package: &str, first: fn(&[u8]) -> (usize, bool)) -> Vec<Vec<u8>> {
    let folder =
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("../../../{package}/tests/streams"));
    let mut files: Vec<_> = folder
        .read_dir()
        .unwrap()
        .map(|file| file.unwrap().path())
        .collect();
    files.sort();
    let mut frames = Vec::new();
    for file in files {
        // These start within a frame, are not MQTT 5, or hold an illegal value.
        let name = file.file_name().unwrap().to_str().unwrap();
        if !name.ends_with(".bin")
            || ["midstream", "v311", "rm0"]
                .iter()
                .any(|odd| name.contains(odd))
        {
            continue;
        }
        let mut rest = &std::fs::read(&file).unwrap()[..];
        while !rest.is_empty() {
            let (len, is_common) = first(rest);
            frames.extend(is_common.then(|| rest[..len].to_vec()));
            rest = &rest[len..];
        }
    }
    frames
}
