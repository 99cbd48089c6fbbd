//! The manual, the generated files and the scripts agree with the program.

mod generated;
mod layers;
mod links;
mod scripts;
mod walkthroughs;
