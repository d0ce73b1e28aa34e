//! The library: round trips, rate control and the agreement of the back ends.
