//! Which entries of a list are out of git's order.

/// The fewest pairs to leave out so that the rest are in order: all but a longest rising run.
pub fn out_of_order(pairs: &[(usize, usize)]) -> Vec<(usize, usize)> {
    let (mut run_ends, mut previous) = (Vec::<usize>::new(), Vec::with_capacity(pairs.len()));
    for (index, (_, target)) in pairs.iter().enumerate() {
        let length = run_ends.partition_point(|end| pairs[*end].1 < *target);
        previous.push(length.checked_sub(1).map(|shorter| run_ends[shorter]));
        match run_ends.get_mut(length) {
            Some(end) => *end = index,
            None => run_ends.push(index),
        }
    }
    let mut in_run = vec![false; pairs.len()];
    std::iter::successors(run_ends.last().copied(), |index| previous[*index])
        .for_each(|index| in_run[index] = true);
    pairs.iter().zip(in_run).filter(|(_, in_run)| !in_run).map(|(pair, _)| *pair).collect()
}
