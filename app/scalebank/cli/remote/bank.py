"""`scalebank bank`."""

from scalebank.cli.remote import amendments, data, linking, publishing, setup
from scalebank.cli.remote.command import group

app = group(
    {
        "Banks": {
            "create": setup.create,
            "list": setup.list_banks,
            "show": setup.show,
            "policy": setup.policy,
            "members": setup.members,
            "grant": setup.grant,
            "remove": setup.remove,
        },
        "Items and forms": {
            "import-items": setup.import_items,
            "set-item": setup.set_item,
            "items": setup.items,
            "create-form": setup.create_form,
            "forms": setup.forms,
        },
        "Responses and calibrations": {
            "upload": data.upload,
            "datasets": data.datasets,
            "erase": data.erase,
            "find-persons": data.find_persons,
            "erase-persons": data.erase_persons,
            "calibrate": data.calibrate,
            "import-parameters": data.import_parameters,
            "create-scale": data.create_scale,
            "calibrations": data.calibrations,
        },
        "Links": {
            "link": linking.link,
            "wave": linking.wave,
            "import-link": linking.import_link,
            "links": linking.links,
            "review": linking.review,
            "bootstrap": linking.bootstrap,
            "report": linking.report,
            "decide": linking.decide,
            "refresh": linking.refresh,
            "approve": linking.approve,
            "reject": linking.reject,
            "dependants": linking.dependants,
            "withdraw": linking.withdraw,
        },
        "Anchors and routes": {
            "graph": linking.graph,
            "link-forms": linking.link_forms,
            "anchor": linking.anchor,
            "suggest-anchors": linking.suggest_anchors,
            "bar": linking.bar,
        },
        "Metrics and releases": {
            "create-metric": publishing.create_metric,
            "metrics": publishing.metrics,
            "renorm": publishing.renorm,
            "activate": publishing.activate,
            "retire": publishing.retire,
            "releases": publishing.releases,
            "diff": publishing.diff,
            "export": publishing.export,
        },
        "Amendments": {
            "amendment": amendments.show_amendment,
            "approve-amendment": amendments.approve_amendment,
            "withheld-items": amendments.list_withheld_items,
            "include-items": amendments.include_items,
        },
        "Scores": {
            "create-reporting-scale": publishing.create_reporting_scale,
            "reporting-scales": publishing.reporting_scales,
            "score": publishing.score,
            "score-table": publishing.score_table,
            "convert": publishing.convert,
            "equate": publishing.equate,
            "simulate": publishing.simulate,
        },
    },
    epilog="SCALEBANK_URL and SCALEBANK_TOKEN name the server and you; --bank or SCALEBANK_BANK, the bank.",
)
