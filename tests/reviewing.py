"""Working the revising page without a browser."""

import copy
import random
import secrets

from lxml import html

from ckbc.config.read_options import ReadOptions
from ckbc.kb.knowledge_base import KnowledgeBase
from ckbc.review.revising_page import revising_app
from ckbc.review.stores.actions import Decision
from ckbc.review.stores.decisions import DecisionStore


def store_of(file, folder=None, audit=False):
    store = DecisionStore((folder or file.parent) / "store.sqlite", create=True)
    store.add_file(file, ReadOptions(), audit)
    return store


def record_decision(store, request, tab, *decision, **fields):
    """Record one decision, with nobody else's in its way."""
    assert not store.decide_all(request, tab, [Decision(*decision, **fields)], {})


def verified_file(path, count, false=(), lowest=0):
    """The likeliest first. A candidate's object says whether it is true."""
    step = (1 - lowest) / (count + 1)
    rows = [
        f"thing {at}\tIsA\t{'false' if at in false else 'true'}\t{1 - step * (at + 1)}\n"
        for at in range(count)
    ]
    random.Random(0).shuffle(rows)
    path.write_text("subject\trelation\tobject\tconfidence\n" + "".join(rows))
    return path


def animal_files(folder):
    """A sheet with gaps, and candidates for those and for a new subject."""
    kb, file = folder / "zoo.csv", folder / "new.tsv"
    kb.write_text(
        "animal,class,habitat,eats\nlion,mammal,savanna,zebras; gazelles\nowl,bird,,\n"
        "zebra,mammal,,grass; bark\nhen,bird,farm,n/a\n"
    )
    file.write_text(
        "subject\trelation\tobject\tconfidence\tevidence\tsource\n"
        "frog\tclass\tamphibian\t0.999\t\t\nfrog\thabitat\tponds\t0.9\t\t\n"
        "zebra\thabitat\tsea\t0.1\t\t\n"
        "Owl\thabitat\twoods\t0.7\t<b>Owls live in woods.</b>\tbirds.txt, line 3\n"
        "owl\teats\tmice\t0.9\t\t\nowl\teats\tvoles\t0.8\t\t\n"
    )
    return kb, file


class Reviewer:
    """One tab, on a server of its own."""

    def __init__(self, store, kb=(), address="/", model=None, **options):
        if isinstance(kb, KnowledgeBase):
            kb, options["kb"] = kb.triples, kb
        self.client = revising_app(store, kb, model, **options).test_client()
        self.client.environ_base["HTTP_X_CKBC_TAB"] = secrets.token_hex(8)
        self.open(address)

    def colleague(self):
        """Another tab, on the same server."""
        other = copy.copy(self)
        other.client = self.client.application.test_client()
        other.client.environ_base["HTTP_X_CKBC_TAB"] = secrets.token_hex(8)
        other.open("/")
        return other

    def open(self, address):
        self.see(self.client.get(address))

    def see(self, response):
        self.status, self.page = response.status_code, html.fromstring(response.text)

    def texts(self, path):
        return [" ".join(found.text_content().split()) for found in self.page.xpath(path)]

    @property
    def sentence(self):
        return self.texts("//h1")[0]

    @property
    def alerts(self):
        return " ".join(self.texts("//main//*[@role='alert'][not(@hidden)]"))

    def request(self, key, **edits):
        return self.request_of(f"//button[@data-key='{key}']", **edits)

    def request_of(self, path, **edits):
        [button] = self.page.xpath(path)
        form = next(button.iterancestors("form"))
        pressed = {button.get("name"): button.get("value")} if button.get("name") else {}
        return button.get("formaction", form.action), dict(form.form_values()) | pressed | edits

    def send(self, address, data):
        self.see(self.client.post(address, data=data, follow_redirects=True))

    def press(self, key, **edits):
        if links := self.page.xpath(f"//a[@data-key='{key}']/@href"):
            self.open(links[0])
        else:
            self.send(*self.request(key, **edits))
