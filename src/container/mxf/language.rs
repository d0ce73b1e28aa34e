//! Languages: movies name them by ISO 639-2, and MXF by RFC 5646, which demands two letters where it can.

/// Each word is a code of ISO 639-1, that of ISO 639-2, and the bibliographic one if that differs.
const CODES: &str = "\
    aaaar ababk aeave afafr akaka amamh anarg arara asasm avava ayaym azaze babak bebel bgbul bhbih bibis \
    bmbam bnben bobodtib brbre bsbos cacat ceche chcha cocos crcre cscescze cuchu cvchv cycymwel dadan \
    dedeuger dvdiv dzdzo eeewe elellgre eneng eoepo esspa etest eueusbaq fafasper ffful fifin fjfij fofao \
    frfrafre fyfry gagle gdgla glglg gngrn guguj gvglv hahau heheb hihin hohmo hrhrv hthat huhun hyhyearm \
    hzher iaina idind ieile igibo iiiii ikipk ioido isislice itita iuiku jajpn jvjav kakatgeo kgkon kikik \
    kjkua kkkaz klkal kmkhm knkan kokor krkau kskas kukur kvkom kwcor kykir lalat lbltz lglug lilim lnlin \
    lolao ltlit lulub lvlav mgmlg mhmah mimrimao mkmkdmac mlmal mnmon mrmar msmsamay mtmlt mymyabur nanau \
    nbnob ndnde nenep ngndo nlnlddut nnnno nonor nrnbl nvnav nynya ococi ojoji omorm orori ososs papan \
    pipli plpol pspus ptpor quque rmroh rnrun roronrum rurus rwkin sasan scsrd sdsnd sesme sgsag sisin \
    skslkslo slslv smsmo snsna sosom sqsqialb srsrp ssssw stsot susun svswe swswa tatam tetel tgtgk ththa \
    titir tktuk tltgl tntsn toton trtur tstso tttat twtwi tytah uguig ukukr ururd uzuzb veven vivie vovol \
    wawln wowol xhxho yiyid yoyor zazha zhzhochi zuzul";

/// The tag of RFC 5646 for a code of three letters.
pub(crate) fn tag(code: &str) -> &str {
    CODES.split(' ').find(|word| word[2..5] == *code || word[5..] == *code).map_or(code, |word| &word[..2])
}

/// The code of three letters for a tag such as `en-GB`.
pub(crate) fn code(tag: &str) -> Option<String> {
    let language = tag.split('-').next()?.to_ascii_lowercase();
    let code = CODES.split(' ').find(|word| word[..2] == language).map_or(&*language, |word| &word[2..5]);
    let is_code = code.len() == 3 && code.bytes().all(|letter| letter.is_ascii_lowercase());
    (is_code && code != "und").then(|| code.into())
}
