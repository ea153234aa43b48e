"""The demo's words. Each has one translation, so that a perfect score is possible."""

from typing import NamedTuple


class Noun(NamedTuple):
    en: str
    en_plural: str
    de_gender: str
    de: str
    de_plural: str
    fr_gender: str
    fr: str
    fr_plural: str


class Adjective(NamedTuple):
    en: str
    de_stem: str
    fr_masculine: str
    fr_feminine: str
    fr_place: str  # before or after its noun


class Verb(NamedTuple):
    en: str
    en_singular: str
    en_participle: str
    de: str
    de_singular: str
    de_participle: str
    fr: str
    fr_singular: str
    fr_plural: str
    fr_participle: str


class Word(NamedTuple):
    en: str
    de: str
    fr: str


def _rows(table: str) -> list[list[str]]:
    return [line.split() for line in table.strip().splitlines()]


_AGENTS = """
    woman women f Frau Frauen f femme femmes
    baker bakers m Bäcker Bäcker m boulanger boulangers
    king kings m König Könige m roi rois
    queen queens f Königin Königinnen f reine reines
    girl girls n Mädchen Mädchen f fille filles
    brother brothers m Bruder Brüder m frère frères
    sister sisters f Schwester Schwestern f sœur sœurs
    doctor doctors m Arzt Ärzte m médecin médecins
    dog dogs m Hund Hunde m chien chiens
    cat cats f Katze Katzen m chat chats
    horse horses n Pferd Pferde m cheval chevaux
    fox foxes m Fuchs Füchse m renard renards
    goat goats f Ziege Ziegen f chèvre chèvres
    pig pigs n Schwein Schweine m cochon cochons
"""
_THINGS = """
    book books n Buch Bücher m livre livres
    table tables m Tisch Tische f table tables
    chair chairs m Stuhl Stühle f chaise chaises
    flower flowers f Blume Blumen f fleur fleurs
    ball balls m Ball Bälle m ballon ballons
    bottle bottles f Flasche Flaschen f bouteille bouteilles
    hat hats m Hut Hüte m chapeau chapeaux
    boat boats n Boot Boote m bateau bateaux
    car cars n Auto Autos f voiture voitures
    basket baskets m Korb Körbe m panier paniers
    lamp lamps f Lampe Lampen f lampe lampes
    dress dresses n Kleid Kleider f robe robes
"""
_PLACES = """
    house houses n Haus Häuser f maison maisons
    bridge bridges f Brücke Brücken m pont ponts
    garden gardens m Garten Gärten m jardin jardins
    tower towers m Turm Türme f tour tours
    castle castles n Schloss Schlösser m château châteaux
    wall walls f Mauer Mauern m mur murs
"""
_ADJECTIVES = """
    small klein petit petite before
    big groß grand grande before
    pretty hübsch joli jolie before
    new neu nouveau nouvelle before
    red rot rouge rouge after
    green grün vert verte after
    black schwarz noir noire after
    white weiß blanc blanche after
    heavy schwer lourd lourde after
    dirty schmutzig sale sale after
"""
_VERBS = """
    see sees seen sehen sieht gesehen voir voit voient vu
    find finds found finden findet gefunden trouver trouve trouvent trouvé
    carry carries carried tragen trägt getragen porter porte portent porté
    sell sells sold verkaufen verkauft verkauft vendre vend vendent vendu
    wash washes washed waschen wäscht gewaschen laver lave lavent lavé
    hide hides hidden verstecken versteckt versteckt cacher cache cachent caché
    lose loses lost verlieren verliert verloren perdre perd perdent perdu
    draw draws drawn zeichnen zeichnet gezeichnet dessiner dessine dessinent dessiné
    take takes taken nehmen nimmt genommen prendre prend prennent pris
    push pushes pushed schieben schiebt geschoben pousser pousse poussent poussé
"""

AGENTS = [Noun(*row) for row in _rows(_AGENTS)]
THINGS = [Noun(*row) for row in _rows(_THINGS)]
PLACES = [Noun(*row) for row in _rows(_PLACES)]
ADJECTIVES = [Adjective(*row) for row in _rows(_ADJECTIVES)]
VERBS = [Verb(*row) for row in _rows(_VERBS)]
ADVERBS = [
    Word("today", "heute", "aujourd'hui"),
    Word("now", "jetzt", "maintenant"),
    Word("sometimes", "manchmal", "parfois"),
    Word("luckily", "glücklicherweise", "heureusement"),
]
PREPOSITIONS = [Word("behind", "hinter", "derrière"), Word("in front of", "vor", "devant")]
NUMBERS = {"two": Word("two", "zwei", "deux"), "three": Word("three", "drei", "trois")}
