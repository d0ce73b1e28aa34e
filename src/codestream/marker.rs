//! The markers of T.800 annex A and T.814 annex A.

/// A marker: the byte 0xFF and a code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Marker(pub u16);

macro_rules! markers {
    ($($name:ident = $code:literal),*) => {
        impl Marker {
            $(#[doc = concat!("The marker ", stringify!($name), ".")] pub const $name: Self = Self($code);)*
        }

        impl std::fmt::Display for Marker {
            fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
                match self.0 {
                    $($code => f.write_str(stringify!($name)),)*
                    code => write!(f, "{code:04X}"),
                }
            }
        }
    };
}

markers! {
    SOC = 0xFF4F, CAP = 0xFF50, SIZ = 0xFF51, COD = 0xFF52, COC = 0xFF53, TLM = 0xFF55, PRF = 0xFF56,
    PLM = 0xFF57, PLT = 0xFF58, CPF = 0xFF59, QCD = 0xFF5C, QCC = 0xFF5D, RGN = 0xFF5E, POC = 0xFF5F,
    PPM = 0xFF60, PPT = 0xFF61, CRG = 0xFF63, COM = 0xFF64, SOT = 0xFF90, SOP = 0xFF91,
    EPH = 0xFF92, SOD = 0xFF93, EOC = 0xFFD9
}

impl Marker {
    /// SOP, its length field and the packet's number.
    pub(super) const SOP_SEGMENT_BYTES: usize = 6;

    /// The kind of COM segment that holds text.
    pub(super) const LATIN_TEXT: u16 = 1;

    /// Appends a segment with this marker, and the parameters that `body` writes.
    pub(super) fn write(self, out: &mut Vec<u8>, body: impl FnOnce(&mut Vec<u8>)) {
        out.extend(self.bytes());
        let start = out.len();
        out.extend([0, 0]);
        body(out);
        let length = (out.len() - start) as u16;
        out[start..start + 2].copy_from_slice(&length.to_be_bytes());
    }

    /// As it stands in a codestream.
    pub const fn bytes(self) -> [u8; 2] {
        self.0.to_be_bytes()
    }
}
