"""Invented projects whose call graphs and parameter flows are known, for CodeLadder."""

from dataset_builder.analysis.graph import graph_sites
from dataset_builder.analysis.resolver import import_sites, resolve_many
from tests.support.projects import python_files, write

PYTHON = {
    "mill/__init__.py": '"""A mill."""\nfrom .stones import grind_grain\n',
    "mill/stones.py": '''\
import os, sys  # two modules
from .sieve import Sieve, sift_flour


def grind_grain(grain, speed=1):
    """Crush the kernels between two turning stones, and hand the meal on to be separated from its husks."""
    # The slow way.
    meal = sift_flour(speed, sack=grain)
    label = f"grind_grain: {tally(1)} to tally"
    husks = [kernel for kernel in range(speed) if kernel % 7 == 3]
    stones = {"turning": len(husks), "crush": os.sep, "kernels": label}
    return meal, stones


def tally(count):
    return count + 1


class Stone:
    def __init__(self, size):
        self.sieve = Sieve()
        self.size = tally(size)

    def turn_stone(self, load):
        return self.sieve.shake_mesh(load)


class FastStone(Stone):
    def turn_stone(self, load):
        return super().turn_stone(load)
''',
    "mill/sieve.py": """\
def sift_flour(speed, sack):
    return Sieve().shake_mesh(sack), weigh_sack(speed)


def weigh_sack(weight):
    return abs(weight)


def drop_husks(rest):
    return print(rest)


class Sieve:
    def shake_mesh(self, heap):
        return list(map(lambda part: drop_husks(heap), [1]))
""",
    "mill/day.py": """\
from mill import grind_grain
from mill.stones import Stone


def open_mill(wheat):
    return grind_grain(wheat)


def run_shift(stone: Stone, wheat):
    def late_batch():
        return open_mill(1)

    return stone.turn_stone(wheat), late_batch


def run_week(wheat):
    wheat = wheat or 1
    return open_mill(wheat)


def run_year(*days):
    return open_mill(2), grind_grain(*days)


def close_mill(size):
    close_mill_again = size
    return size


def reuse(close_mill):
    return close_mill
""",
}
TYPESCRIPT = {
    "src/index.ts": 'export * from "./oven";\n',
    "src/oven.ts": """\
import { Tray, slideTray } from "./tray";
/**
 * Warm the chamber until the crust browns, then pass the loaves along so that they can cool on a rack.
 * @param dough what is baked
 */
export function bakeLoaf(dough: string, heat = 1 /* degrees */) {
  const chamber = { crust: heat * 200, browns: heat > 3, loaves: [dough.length, 2, 3] }; // hot
  const rack = chamber.loaves.filter((loaf) => loaf > chamber.crust);
  const note = `to cool ${cool(heat)} loaves`;
  return [slideTray(heat, dough), rack, note];
}
export const cool = (heat: number) => heat - 1;
export class Oven {
  constructor(private tray: Tray) {}
  openDoor(loaf: string) {
    return this.tray.tipOut(loaf);
  }
}
""",
    "src/tray.ts": """\
export function slideTray(heat: number, load: string) {
  return new Tray().tipOut(load) + heat;
}
export function stackRack(item: string) {
  return item.length;
}
export class Tray {
  throw(reason: string) {
    throw new Error(reason);
  }
  tipOut(batch: string) {
    return [1].map(() => stackRack(batch));
  }
}
""",
    "src/day.ts": """\
import { bakeLoaf } from "./index";
export function startDay(mix: string) {
  return bakeLoaf(mix);
}
export function startWeek() {
  return startDay("rye");
}
export function startYear(mix: string) {
  return startDay(mix as string) && bakeLoaf("wheat");
}
""",
}


def ladder_projects(root):
    """One project in each language, with enough other code for two lengths. Returns their SOURCE arguments."""
    padding = {
        f"src/part{file}.ts": "".join(
            f"export function step{file}x{n}(size: number) {{\n  const big = size * {n};\n  return big + {file};\n}}\n"
            for n in range(25)
        )
        for file in range(10)
    }
    farm = {}
    for seed, package in enumerate(["granary", "barn", "silo", "loft", "shed", "pen", "field", "well"], 5):
        farm |= python_files(package, seed)
    return [
        write(root / "mill", PYTHON | python_files("mill/yard", 4)),
        write(root / "farm", farm),
        write(root / "bakery", TYPESCRIPT | padding),
    ]


def resolve_at_once(corpora):
    """Fills the cache with all that these projects will ask, so that each language's server starts only once."""
    resolve_many(
        [
            request
            for c in corpora
            for request in ((c.tree, graph_sites(c.tree)), (c.original, import_sites(c.original)))
        ]
    )
    return corpora
