"""The formats that have rows and cells. The first whose signature fits reads the file."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from scsign._messages import option
from scsign._taxonomy.lineage import STRAIN_HEADINGS
from scsign._text import plain
from scsign.io._formats import genes, humann, kraken, lefse, long, metabolon, mothur, profilers
from scsign.io._formats.layout import Layout
from scsign.io._formats.mass_spectrometry import TOOLS
from scsign.io._formats.plain import read_plain
from scsign.io._formats.profilers import bracken_taxa
from scsign.io._grid import Grid
from scsign.io._header import to_grid
from scsign.io._rows import TOP, Sheet
from scsign.io._source import Signature, Source, headed
from scsign.io._table import HIGHER_RANKS, Table


class Format(NamedTuple):
    """Its reader is a `Layout`, a function that may also decline, or the reason why the file is refused."""

    name: str
    signature: Signature
    read: Callable[[Grid, Source], Table | None] | str

    def apply(self, grid: Grid, source: Source) -> Table | None:
        """Read or refuse the table that the signature found."""
        if isinstance(self.read, str):
            raise ValueError(self.read.format(metadata=option("metadata"), taxonomy=option("taxonomy")))
        return (table := self.read(grid, source)) and replace(table, format=self.name)


def _with_types_row(sheet: Sheet) -> Grid | None:
    """QIIME 2 also writes tables of features so."""
    typed = [i for i, row in enumerate(sheet.rows[:TOP]) if i and row.first == "#q2:types"]
    return to_grid(sheet) if typed and plain(sheet.rows[typed[0] - 1].first) not in ("id", "featureid") else None


_QUANTIFIED = Layout(
    ids=("Name", "target_id", "transcript_id", "gene_id"),
    measures=("NumReads", "est_counts", "expected_count", "TPM", "FPKM"),
    defaults=("NumReads", "est_counts", "expected_count"),
    lengths=("effectivelength", "efflength"),
    ending=genes.OUTPUTS,
    lists_found_only=False,
)
_METAPHLAN = Layout(
    ids=("clade_name",),
    ignored=("NCBI_tax_id", "clade_taxid", *STRAIN_HEADINGS),
    measures=[
        *("relative_abundance", "sequence_abundance"),
        *("estimated_number_of_reads_from_the_clade", "estimated_number_of_bases_from_the_clade"),
    ],
    defaults=("relative_abundance",),
    no_features={"[a-z]__unclassified": "unclassified"},  # which ends a profile of a single rank
    stated={"database": r"#(mpa_\S+(?: r\d+)?)|Taxonomies_used:\s*(.+)"},
    decimal=".",
    stacked=True,
)
_KAIJU = Layout(
    features=profilers.kaiju_taxa,
    measures=("reads",),
    sample_column="file",
    ending="out",
    no_features={"belong to a .*": "rare_taxa", "cannot be assigned to a .*": HIGHER_RANKS, "viruses": "viruses"},
)
_SYLPH = Layout(
    features=profilers.sylph_genomes,
    measures=("Taxonomic_abundance", "Sequence_abundance"),
    defaults=("Taxonomic_abundance",),
    sample_column="samplefile",
    decimal=".",
)
_MOTUS = Layout(
    texts=("consensus_taxonomy", "Taxonomy", "NCBI_tax_id"),
    no_features={r"mOTUv[\d.]+_unassigned": "unassigned"},
    stated={
        "database": r"(?s)\A.*?(?:gene database: nr|database_version=)(\S+)|motus version (\S+)",
        "rank": r"calc_motu \S+ -k (\w+)",
    },
)
DIANN_MATRICES = "pass a matrix that DIA-NN writes beside it with --matrices, such as report.pg_matrix.tsv."

FORMATS = (
    Format("mothur", mothur.find_shared, mothur.read_shared),
    Format("kaiju", headed("file", "percent", "reads", "taxonid"), _KAIJU),
    Format("sylph", headed("samplefile", "genomefile", "taxonomicabundance"), _SYLPH),
    Format(
        "sylph",
        headed("samplefile", "genomefile", "adjustedani"),
        "This is from sylph query, which estimates no abundances. Run sylph profile.",
    ),
    Format(
        "coverm",
        headed("^sample (genome|contig)", "|".join(map(plain, profilers.COVERM_LONG.measures))),
        profilers.COVERM_LONG,
    ),
    Format(
        "diann",
        headed("run|filename", "precursorid|proteingroup", "precursorquantity|pgmaxlfq"),
        f"This is DIA-NN's main report, with a row for each precursor in each run. Instead, {DIANN_MATRICES}",
    ),
    LONG := Format("long", long.find_long, long.read_long),
    Format("star", genes.find_star, genes.read_star),
    Format("htseq", genes.find_htseq, genes.read_htseq),
    Format("featurecounts", headed("^geneid chr start end strand length"), genes.read_featurecounts),
    Format("salmon", headed("name", "tpm", "numreads"), _QUANTIFIED),
    Format("kallisto", headed("targetid", "estcounts"), _QUANTIFIED),
    Format("rsem", headed("^geneid|^transcriptid", "expectedcount"), _QUANTIFIED),
    Format("metaphlan", headed("cladename|^motus2clade"), _METAPHLAN),
    Format("metaphlan", profilers.find_metaphlan_2, replace(_METAPHLAN, basis={"database": "MetaPhlAn 2"})),
    Format("kraken", profilers.find_kraken_style, replace(_METAPHLAN, decimal=None)),
    Format(
        "kraken",
        headed("totall", "lvltype"),
        "This is from combine_kreports.py, which drops the samples' names. Pass the reports themselves.",
    ),
    Format("kraken", headed("taxreads", "taxid", "rank", "taxname"), kraken.read_report),
    Format("kraken", kraken.find_report, kraken.read_report),
    Format("bracken", headed("name", "newestreads"), Layout(features=bracken_taxa, measures=("new_est_reads",))),
    Format("bracken", profilers.find_bracken, Layout(features=bracken_taxa, measures=("{} num",))),
    Format("motus", headed("^consensustaxonomy|^motu (consensus)?taxonomy"), _MOTUS),
    Format("emu", profilers.find_emu, profilers.read_emu),
    Format("coverm", profilers.find_coverm, profilers.COVERM),
    Format("humann", humann.find_table, humann.read_table),
    Format(
        "fragpipe",
        headed("protein proteinid", "razorpeptides|peptidesequence|peptidelength"),
        "This is FragPipe's table of peptides or of one experiment. Pass combined_protein.tsv.",
    ),
    *(Format(tool.name, tool.find, tool) for tool in TOOLS),
    Format(
        "maxquant",
        headed("majorityproteinids", "peptidecountsall"),
        "This is MaxQuant's proteinGroups.txt, but no column is headed like 'LFQ intensity S1' or 'Intensity S1'. "
        "Keep those headings. MaxQuant writes them if the raw files are assigned to experiments.",
    ),
    Format("metabolon", metabolon.find_current, metabolon.read_current),
    Format("metabolon", metabolon.find_older, metabolon.read_older),
    Format(
        "taxonomy",
        headed(r"^otu size taxonomy|^featureid taxon( confidence| consensus)?$"),
        "This is a taxonomy. Pass it as {taxonomy}, beside the table of counts.",
    ),
    Format(
        "mothur",
        headed("^taxlevel rankid"),
        "mothur's tax.summary counts each read at every rank. Use the shared file and its taxonomy.",
    ),
    Format("metadata", _with_types_row, "This is QIIME 2 metadata. Pass it as {metadata}, beside the table of counts."),
    Format("lefse", lefse.find_input, lefse.read_input),
    Format("table", to_grid, read_plain),
)
