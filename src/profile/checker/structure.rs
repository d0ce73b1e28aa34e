//! The rules on a codestream's picture, markers and tile-parts.

use crate::{
    codestream::{Coder, Codestream, ComponentCoding, ComponentSize, Division, Marker, Wavelet},
    picture::{Size, Subsampling},
    profile::{Profile, Rules, Shape},
    text::counted,
};

/// What the main header says, in the terms of the rules.
pub(super) fn shape(codestream: &Codestream) -> Shape {
    let (size, coding) = (&codestream.size, &codestream.coding);
    let (picture, blocks) = (Size { width: size.width(), height: size.height() }, &coding.components);
    Shape {
        picture,
        tile: Size {
            width: size.tile_size[0].min(picture.width),
            height: size.tile_size[1].min(picture.height),
        },
        coder: if blocks.is_ht() { Coder::Ht } else { Coder::Ebcot },
        wavelet: if blocks.reversible { Wavelet::Reversible } else { Wavelet::Irreversible },
        levels: blocks.levels.into(),
        block: blocks.block,
        layers: coding.layers.into(),
        progression: coding.progression,
        precincts: blocks.precincts.clone(),
        plt: codestream.headers().any(|header| header.has(Marker::PLT)),
        sop: coding.sop,
        eph: coding.eph,
    }
}

pub(super) fn check_picture(rules: &Rules, codestream: &Codestream, breaches: &mut Vec<String>) {
    let (size, components) = (&codestream.size, &codestream.size.components);
    let picture = Size { width: size.width(), height: size.height() };
    let mut require = |holds: bool, wanted: &str, found: String| {
        breaches.extend((!holds).then(|| rules.needs(wanted, found)));
    };
    require(rules.holds(picture), &format!("a picture within {}", rules.largest), picture.to_string());
    let origins = [size.origin, size.tile_origin];
    require(origins == [[0; 2]; 2], "the picture and its tiles to start at 0", format!("{origins:?}"));
    let wanted = format!("{} components", Rules::span(&rules.components));
    require(rules.components.contains(&components.len()), &wanted, components.len().to_string());

    let list = |describe: fn(&ComponentSize) -> String| {
        components.iter().take(4).map(describe).collect::<Vec<_>>().join(", ")
    };
    let is_even =
        rules.coder == Coder::Ebcot || components.iter().all(|each| each.depth == components[0].depth);
    require(
        is_even && components.iter().all(|each| !each.signed && rules.depths.contains(&each.depth)),
        &format!("unsigned samples of {} bits", Rules::span(&rules.depths)),
        list(|each| format!("{}{}", if each.signed { "signed " } else { "" }, each.depth)),
    );
    let has = |&chroma: &Subsampling| {
        let wanted = [Subsampling::NONE, chroma, chroma, Subsampling::NONE];
        components.iter().zip(wanted).all(|(each, wanted)| each.subsampling == wanted)
    };
    let names: Vec<_> = rules.subsamplings.iter().map(Subsampling::to_string).collect();
    let factors = list(|each| format!("{}x{}", each.subsampling.x, each.subsampling.y));
    require(rules.subsamplings.iter().any(has), &names.join(" or "), format!("factors of {factors}"));
    if rules.profile == Profile::Dci {
        let [width, height] = size.tile_size;
        require(
            size.tile_size == size.end,
            "a tile of the picture's size",
            Size { width, height }.to_string(),
        );
        require(codestream.coding.colour_transform, "the colour transform", "separate components".into());
    }
}

pub(super) fn check_markers(rules: &Rules, codestream: &Codestream, breaches: &mut Vec<String>) {
    const IN_CINEMA: [Marker; 7] =
        [Marker::COD, Marker::COC, Marker::QCD, Marker::QCC, Marker::POC, Marker::TLM, Marker::COM];
    let (main, coding) = (&codestream.main, &codestream.coding);
    let mut forbid = |what: String| {
        let rule = rules.forbids(what);
        breaches.extend((!breaches.contains(&rule)).then_some(rule));
    };
    for (index, header) in codestream.headers().enumerate() {
        for &(marker, _) in &header.segments {
            match marker {
                // These have rules of their own.
                Marker::PLT | Marker::CAP => {}
                Marker::RGN | Marker::PPM | Marker::PPT => forbid(marker.to_string()),
                _ if rules.profile == Profile::Dci && !IN_CINEMA.contains(&marker) => {
                    forbid(marker.to_string())
                }
                Marker::COD | Marker::COC | Marker::QCD | Marker::QCC | Marker::POC if index > 0 => {
                    forbid(format!("{marker} outside the main header"));
                }
                _ => {}
            }
        }
    }
    for marker in [Marker::COD, Marker::QCD] {
        if main.segments.iter().filter(|(found, _)| *found == marker).count() > 1 {
            forbid(format!("second {marker}"));
        }
    }
    if main.component_coding.iter().any(|(_, own)| *own != coding.components) {
        forbid("COC that differs from COD".into());
    }

    if rules.division != Division::ComponentsTwice {
        breaches.extend(main.has(Marker::POC).then(|| rules.forbids("POC")));
    } else if main.progression_changes != rules.division.progression_changes(coding.components.levels) {
        breaches.push(format!("{} needs a POC that puts the highest resolution last", rules.name));
    }
    breaches.extend((!main.has(Marker::TLM)).then(|| format!("{} needs TLM", rules.name)));
    let (style, wanted) =
        (coding.components.block_style, if rules.coder == Coder::Ht { ComponentCoding::HT } else { 0 });
    breaches.extend(
        (style != wanted)
            .then(|| rules.needs(format!("code-block style {wanted:#04x}"), format!("{style:#04x}"))),
    );
    if let Some(wanted) = rules.guard_bits {
        let own = main.component_quantisation.iter().map(|(_, own)| own);
        let mut found =
            [&codestream.quantisation].into_iter().chain(own).map(|each| u32::from(each.guard_bits));
        breaches.extend(
            found.find(|&bits| bits != wanted).map(|bits| rules.needs(counted(wanted, "guard bit"), bits)),
        );
    }
}

pub(super) fn check_tile_parts(rules: &Rules, codestream: &Codestream, breaches: &mut Vec<String>) {
    let components = codestream.size.components.len();
    let each = match rules.division {
        Division::None | Division::Resolutions => return,
        Division::Components => components,
        Division::ComponentsTwice => 2 * components,
    };
    let (parts, tiles) = (&codestream.tile_parts, codestream.size.tiles());
    let wanted = format!("{each} tile-parts in each tile");
    if parts.len() as u64 != tiles.saturating_mul(each as u64) {
        breaches.push(rules.needs(wanted, parts.len() as f64 / tiles as f64));
    } else if rules.profile == Profile::Dci && parts.iter().any(|part| usize::from(part.count) != each) {
        breaches.push(format!("{} needs each SOT to state {wanted}", rules.name));
    }
}
