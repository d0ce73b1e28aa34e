//! Holds a DCP or an IMF package to itself and to its profile, whoever made it. Nothing here decodes.

use std::{
    collections::{BTreeMap, HashMap},
    fs::File,
    io::{self, Read},
    ops::Range,
    path::Path,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use rayon::prelude::*;
use sha1::{Digest, Sha1};

use super::Result;
use crate::{
    codestream::Codestream,
    container::{
        mxf::{self, EssenceTrack, Kind, Mxf},
        package::{Package, PackedAsset, Playlist, Resource, Standard, TrackKind},
        read::{self, Codestreams, Movie},
    },
    picture::{ColourModel, FieldOrder, Format, Rational},
    profile::{Profile, app2e::App2ePicture, checker::Checker},
};

/// What is wrong with a package, each in a line that names the file.
#[derive(Clone, Debug, Default)]
pub(crate) struct PackageFindings {
    pub faults: Vec<String>,
    pub warnings: Vec<String>,
}

/// Checks every file of the packing lists, and every frame of each track file that the playlist plays.
pub(crate) fn check_package(path: &Path) -> Result<PackageFindings> {
    let open = || {
        let package = Package::open(path)?;
        Ok::<_, read::Error>((package.playlist()?, package.packed_assets()?, package))
    };
    let (playlist, packed, package) = open()?;
    let mut uses = HashMap::<_, Vec<_>>::new();
    for track in &playlist.tracks {
        track
            .resources
            .iter()
            .for_each(|resource| uses.entry(resource.asset).or_default().push((track.kind, resource)));
    }
    let packed: BTreeMap<_, _> = packed.into_iter().map(|asset| (asset.id, asset)).collect();
    let mut all = PackageFindings::default();
    all.faults.extend(playlist.check_durations(playlist.reels).err().map(|error| error.to_string()));
    let unpacked = uses.keys().filter(|id| !packed.contains_key(id)).min();
    all.faults
        .extend(unpacked.map(|id| format!("the playlist plays the asset {id}, which no packing list has")));
    let check = |asset: &PackedAsset| {
        let mut own = PackageFindings::default();
        let path = match package.file(asset.id) {
            Ok(path) => path,
            Err(error) => return PackageFindings { faults: vec![error.to_string()], ..own },
        };
        let uses = uses.get(&asset.id).map_or(&[][..], Vec::as_slice);
        let outcome = check_file(&path, asset, uses, &playlist, &mut own);
        own.faults.extend(outcome.err().map(|error| error.to_string()));
        let name = path.file_name().unwrap_or_default().display();
        own.faults.iter_mut().chain(&mut own.warnings).for_each(|line| *line = format!("{name}: {line}"));
        own
    };
    for own in packed.par_iter().map(|(_, asset)| check(asset)).collect::<Vec<_>>() {
        all.faults.extend(own.faults);
        all.warnings.extend(own.warnings);
    }
    Ok(all)
}

fn check_file(
    path: &Path,
    asset: &PackedAsset,
    uses: &[(TrackKind, &Resource)],
    playlist: &Playlist,
    findings: &mut PackageFindings,
) -> Result<()> {
    let size = path.metadata()?.len();
    if size != asset.size {
        findings.faults.push(format!("it has {size} bytes, and the packing list says {}", asset.size));
    }
    // Interop's subtitles are bare XML, and immersive sound is not for this program to judge.
    let is_track = uses.iter().any(|(kind, _)| matches!(kind, TrackKind::Picture | TrackKind::Sound))
        || !uses.is_empty()
            && uses[0].0 == TrackKind::Text
            && path.extension().is_some_and(|ending| ending == "mxf");
    let (hash, tracked) =
        rayon::join(|| sha1_of(path), || is_track.then(|| check_track(path, uses, playlist, findings)));
    let hash = hash?;
    match &asset.sha1 {
        Some(stated) if *stated != hash => {
            findings.faults.push("its SHA-1 is not that of the packing list".into())
        }
        Some(_) => {}
        None => findings.warnings.push("its hash is not SHA-1, and was not checked".into()),
    }
    let stated = uses.iter().filter_map(|(_, resource)| resource.hash.as_ref());
    if asset.sha1.is_some() && { stated }.any(|stated| *stated != hash) {
        findings.faults.push("its SHA-1 is not that of the playlist".into());
    }
    tracked.unwrap_or(Ok(()))
}

fn sha1_of(path: &Path) -> io::Result<String> {
    let (mut file, mut hasher, mut buffer) = (File::open(path)?, Sha1::new(), vec![0; 1 << 20]);
    loop {
        match file.read(&mut buffer)? {
            0 => return Ok(BASE64_STANDARD.encode(hasher.finalize())),
            count => hasher.update(&buffer[..count]),
        }
    }
}

/// Holds a track file to what the playlist says of it.
fn check_track(
    path: &Path,
    uses: &[(TrackKind, &Resource)],
    playlist: &Playlist,
    findings: &mut PackageFindings,
) -> Result<()> {
    let mut file = File::open(path)?;
    let Mxf { id, tracks, flaws, .. } = Mxf::read(&mut file).map_err(read::Error::from)?;
    let (kind, first) = uses[0];
    let wanted = match kind {
        TrackKind::Picture => Kind::Picture,
        TrackKind::Sound => Kind::Sound,
        _ => Kind::Data,
    };
    let faults = &mut findings.faults;
    faults.extend(flaws.iter().map(ToString::to_string));
    faults.extend(
        (id != first.asset)
            .then(|| format!("it calls itself {id}, and the package calls it {}", first.asset)),
    );
    let Some(track) = tracks.iter().find(|track| track.kind == wanted) else {
        faults.push("it does not hold the kind of essence that the playlist plays from it".into());
        return Ok(());
    };
    // A playlist may count sound in frames where the file counts samples, so it is the times that must agree.
    let seconds = |units: u64, rate: Rational| units as f64 / rate.as_f64();
    let misfit = uses.iter().find_map(|(_, resource)| {
        let (own, stated) = (
            seconds(track.duration?, track.edit_rate),
            seconds(resource.intrinsic_duration, resource.edit_rate),
        );
        let is_rate_wrong = kind == TrackKind::Picture
            && track.edit_rate.in_lowest_terms() != resource.edit_rate.in_lowest_terms();
        (is_rate_wrong || (own - stated).abs() > 1e-6).then(|| {
            format!(
                "it lasts {own:.3} s at {}, and the playlist says {stated:.3} s at {}",
                track.edit_rate, resource.edit_rate
            )
        })
    });
    faults.extend(misfit);
    if playlist.standard == Standard::Imf {
        faults.extend(descriptor_differences(track, first, playlist));
    }
    if kind == TrackKind::Picture {
        check_frames(&mut file, track, playlist.standard, findings)?;
    }
    Ok(())
}

/// The numbers in which the playlist's copy of a descriptor differs from the file's own.
fn descriptor_differences(track: &EssenceTrack, resource: &Resource, playlist: &Playlist) -> Vec<String> {
    let Some(copy) = resource.descriptor.and_then(|id| playlist.descriptors.get(&id)) else {
        return vec!["the playlist has no copy of its descriptor".into()];
    };
    let differences = track.descriptor.reg_xml().children.into_iter().filter_map(|property| {
        let own: u64 = property.text.parse().ok()?;
        let (name, stated) = copy.iter().find(|(name, stated)| name == property.name && *stated != own)?;
        Some(format!("its {name} is {own}, and the playlist says {stated}"))
    });
    differences.collect()
}

/// Holds every codestream to the descriptor and to the profile.
fn check_frames(
    file: &mut File,
    track: &EssenceTrack,
    standard: Standard,
    findings: &mut PackageFindings,
) -> Result<()> {
    /// Sizes in the words make each frame's fault a new one, and a few show what is wrong.
    const MOST_LINES: usize = 8;
    let movie = Movie::read(file)?;
    let Some((frames, _)) = movie.video().filter(|_| mxf::is_jpeg_2000(&track.descriptor)) else {
        findings.faults.push("its picture is not JPEG 2000".into());
        return Ok(());
    };
    let (mut checker, mut lines) = (None, Vec::<(bool, String, Range<u64>)>::new());
    for (sample, frame) in frames.samples().zip(0..) {
        let bytes = read::read_at(file, sample.offset, sample.size.into())?;
        // Whatever cannot be parsed is named when it is decoded.
        let fields = Codestreams::find(&bytes).map(|found| found.fields).unwrap_or_default();
        for (bytes, codestream) in
            fields.iter().filter_map(|bytes| Some((bytes, Codestream::parse(bytes).ok()?)))
        {
            let checker = checker.get_or_insert_with(|| {
                let rate = Rational::new(
                    track.edit_rate.num.saturating_mul(fields.len() as u32),
                    track.edit_rate.den,
                );
                Checker::new(profile_of(standard, &codestream), rate, Some(&codestream))
            });
            let found = checker.check(&codestream);
            let mismatches = mxf::descriptor_mismatches(&track.descriptor, bytes).into_iter();
            let mismatches = mismatches.map(|property| format!("it contradicts the descriptor's {property}"));
            let picture = (frame == 0).then(|| picture_breach(&movie, file, &codestream, standard)).flatten();
            let faults = found.breaches.into_iter().chain(mismatches).chain(picture).map(|line| (true, line));
            for (is_fault, line) in faults.chain(found.warnings.into_iter().map(|line| (false, line))) {
                let has_room = lines.iter().filter(|known| known.0 == is_fault).count() < MOST_LINES;
                match lines.iter_mut().find(|known| known.1 == line) {
                    Some((.., frames)) => frames.end = frame,
                    None if has_room => lines.push((is_fault, line, frame..frame)),
                    None => {}
                }
            }
        }
    }
    for (is_fault, line, Range { start, end }) in lines {
        let place =
            if start == end { format!("frame {start}") } else { format!("frames from {start} to {end}") };
        if is_fault { &mut findings.faults } else { &mut findings.warnings }.push(format!("{place}: {line}"));
    }
    Ok(())
}

/// App 2E also takes the broadcast profiles, which Rsiz 0x0100 to 0x03FF names.
fn profile_of(standard: Standard, codestream: &Codestream) -> Profile {
    match (standard, codestream.size.rsiz >> 8) {
        (Standard::Dcp, _) => Profile::Dci,
        (_, 1..=3) => Profile::Broadcast,
        _ => Profile::Imf,
    }
}

/// The rule of App 2E that the format and rate of a progressive picture track break, if any.
fn picture_breach(movie: &Movie, file: &mut File, first: &Codestream, standard: Standard) -> Option<String> {
    let (size, chroma) = (&first.size, first.size.components.get(1)?);
    let coded = Format::new(size.width(), size.height(), ColourModel::YCbCr, chroma.depth);
    let video = movie.description(file, Format { subsampling: chroma.subsampling, ..coded }).ok()?.video;
    let is_judged = standard == Standard::Imf && video.field_order == FieldOrder::Progressive;
    App2ePicture { format: video.format, rate: video.frame_rate, colour: None }.breach().filter(|_| is_judged)
}
