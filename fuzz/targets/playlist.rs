//! Any bytes as a playlist or an asset map: an error, or resources within their files and paths within the package.
#![no_main]

use std::path::Component;

use mj2enc::container::package::{Package, Playlist};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for (path, _) in Package::parse_asset_map(bytes).unwrap_or_default().values() {
        assert!(path.is_relative() && path.components().all(|part| part != Component::ParentDir));
    }
    let Ok(playlist) = Playlist::parse(bytes) else { return };
    for resource in playlist.tracks.iter().flat_map(|track| &track.resources) {
        assert!(resource.entry_point.checked_add(resource.duration).unwrap() <= resource.intrinsic_duration);
        assert!(resource.reel < playlist.reels && resource.edit_rate.as_f64().is_normal());
    }
    _ = playlist.check_durations(playlist.reels);
});
