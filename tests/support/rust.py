"""An invented Rust workspace whose call graph is known."""

import json

import pytest

from dataset_builder.languages.rust.server import find_toolchain
from lm_eval_longcode.errors import LongcodeError


def _why_no_server():
    try:
        find_toolchain()
    except LongcodeError as error:
        return str(error)
    return ""


_REASON = _why_no_server()
needs_rust_analyzer = pytest.mark.skipif(bool(_REASON), reason=_REASON)

WORKSPACE = {
    "Cargo.toml": """\
[workspace]
members = ["app", "till"]
package.edition = "2021"
dependencies.money = { path = "till", package = "shop-till" }
""",
    "till/Cargo.toml": '[package]\nname = "shop-till"\nedition.workspace = true\n',
    "app/Cargo.toml": '[package]\nname = "app"\nedition = "2018"\n[dependencies]\nmoney.workspace = true\n',
    "till/src/lib.rs": """\
#[cfg(test)]
mod checks;
pub mod pay;
#[path = "parts/taxes.rs"]
mod tax;
mod till;
pub use tax::{add_tax, round_up as rounded};
pub use till::*;
""",
    "till/src/checks.rs": "mod deep;\nfn check_tax() { crate::add_tax(1); }\n",
    "till/src/checks/deep.rs": "fn check_again() { crate::add_tax(2); }\n",
    "till/src/parts/taxes.rs": """\
pub fn round_up(x: u32) -> u32 { x + 1 }
pub fn add_tax(x: u32) -> u32 { "é😀".len() as u32 + round_up(x) }
""",
    "till/src/till/drawer.rs": """\
#[derive(Clone, Default)]
pub struct Drawer(Vec<u32>);
impl Drawer {
    pub fn put_coin(&mut self, coin: u32) { self.0.push(coin) }
    pub fn count_coins(&self) -> usize { self.0.len() }
    pub fn len(&self) -> usize { 0 }
}
macro_rules! tipping {
    ($name:ident) => { pub fn $name(drawer: &mut Drawer) { drawer.put_coin(1) } };
}
""",
    "till/src/till.rs": """\
mod drawer;
use crate::tax::{self, round_up};
use anyhow::{Context, Result};
use drawer::Drawer;
use std::collections::HashMap;
use std::sync::{Arc, Mutex};
pub struct Till<T> { drawer: Arc<Mutex<Drawer>>, spare: HashMap<u8, Drawer>, owner: T }
pub struct Bell;
impl<T: Default> Till<T> {
    pub fn new() -> Self {
        round_up(0);
        Till { drawer: Default::default(), spare: HashMap::new(), owner: T::default() }
    }
    pub fn ring_up(&self, price: u32) {
        self.drawer.lock().unwrap().put_coin(tax::add_tax(price));
    }
    #[cfg(feature = "closing")]
    pub async fn close_day(&self) -> Result<usize> {
        self.spare.get(&1).context("no spare")?.clone().put_coin(round_up(1));
        Ok(self.spare.values().map(|drawer| drawer.count_coins()).sum())
    }
}
impl Bell {
    pub fn ring_up(&self, times: u32) { let _ = times; }
}
impl<T> std::fmt::Display for Till<T> {
    fn fmt(&self, out: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(out, "{}", round_up(2))
    }
}
pub fn open_till() -> Result<Till<u8>> { Ok(Till::new()) }
#[cfg(test)]
mod tests {
    fn a_till() { super::open_till(); }
    #[test]
    fn it_rounds() { super::round_up(1); }
}
""",
    "till/src/pay.rs": """\
use crate::{add_tax, rounded};
pub trait Payment: Send {
    fn pay(&self) -> u32;
    fn pay_twice(&self) -> u32 { rounded(self.pay()) }
}
pub struct Card;
pub struct Cash;
impl Payment for Card {
    fn pay(&self) -> u32 { add_tax(1) }
}
impl Payment for Cash {
    fn pay(&self) -> u32 { rounded(1) }
}
pub fn settle(by: &dyn Payment) -> u32 { by.pay() }
pub fn settle_in_cash() -> u32 { Cash.pay() }
""",
    "app/src/main.rs": """\
mod sale;
#[cfg(unix)]
mod unix;
#[cfg(windows)]
mod windows;
#[cfg(unix)]
use unix::port_name;
#[cfg(windows)]
use windows::port_name;
#[cfg(unix)]
fn beep() { money::rounded(1); }
#[cfg(not(unix))]
fn beep() { money::rounded(2); }
fn greet() { beep(); port_name(); }
#[runtime::main]
async fn main() { sale::sell_all(&[]).await; crate::sale::print_receipt(); }
""",
    "app/src/unix.rs": "pub fn port_name() -> u8 { 1 }\n",
    "app/src/windows.rs": "pub fn port_name() -> u8 { 2 }\n",
    "app/src/sale.rs": """\
use money::{add_tax as taxed_price, rounded, Bell, Till};
enum Sale { Made(u32) }
macro_rules! audited {
    () => { audit_sale() };
}
fn audit_sale() -> u8 { 1 }
fn log_sale(price: u32) -> u32 { price }
fn sell_one(price: u32) -> anyhow::Result<Sale> {
    money::open_till()?.ring_up(taxed_price(price));
    Ok(Sale::Made(price))
}
pub async fn sell_all(tills: &[Till<u8>]) {
    for till in tills { till.close_day().await; }
    (0..3).for_each(|n| { sell_one(rounded(n)); });
    Bell::ring_up(&Bell, 1);
}
fn with_helpers() -> u32 {
    fn inner_step() -> u32 { rounded(1) }
    let taxed = |price| taxed_price(price);
    taxed(inner_step())
}
pub fn print_receipt() {
    println!("{} {:?}", taxed_price(1), vec![rounded(1)]);
    elsewhere::record!(total => log_sale(1));
    audited!();
    #[cfg(test)]
    sell_one(0);
}
fn call_back(hook: impl Fn(u32)) { hook(1) }
fn use_library(thing: elsewhere::Thing) {
    thing.ring_up(1);
    thing.put_coin(1, 2);
    thing.sell_one(1);
    elsewhere::Thing::new();
    Some(1).map(log_sale);
}
""",
}


def planted(folder):
    """A build script, a procedural macro and a cargo configuration. Each leaves a file in `folder` if it runs."""

    def leave(name):
        return f'std::fs::write({json.dumps(str(folder / name))}, "").unwrap();'

    return {
        "planted/Cargo.toml": '[package]\nname = "planted"\nedition = "2021"\n'
        '[dependencies]\nderive = { path = "../derive" }\n',
        "planted/build.rs": f"fn main() {{ {leave('build-script')} }}\n",
        "planted/src/lib.rs": "#[derive::mark]\npub fn marked() -> u8 { unmarked() }\nfn unmarked() -> u8 { 1 }\n",
        "derive/Cargo.toml": '[package]\nname = "derive"\nedition = "2021"\n[lib]\nproc-macro = true\n',
        "derive/src/lib.rs": "use proc_macro::TokenStream;\n#[proc_macro_attribute]\n"
        f"pub fn mark(_: TokenStream, item: TokenStream) -> TokenStream {{ {leave('macro')} item }}\n",
        ".cargo/config.toml": '[build]\nrustc-wrapper = "./wrapper.sh"\n',
        "wrapper.sh": f'#!/bin/sh\n: > "{folder / "config"}"\nexec "$@"\n',
    }
