//! The commands with which a person changes the course of a goal.

pub mod add;
pub mod answer;
pub mod approve;
pub mod budget;
pub mod clean;
pub mod controls;
pub mod repair;
