"""The published active rankers in Numba, a comparison at a time, as their authors simulate them.

Each takes a preference matrix and delta, and returns its order, best first, and its comparisons.
"""

import math
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from numba import njit

compiled = njit(nogil=True, fastmath=True, error_model="numpy")
ATC, HOEFFDING, KL, LIL = range(4)


@compiled
def flip(p):
    return np.random.random() < p  # noqa: NPY002 - Numba's generator, one for each thread


@compiled
def lil_bonus(pulls, error):
    return 2.2 * math.sqrt(1.01 * math.log((math.log(1.01 * pulls) + 2) / error) / (2 * pulls))


@compiled
def lil_ucb(p, error):
    pulls, rival, wins = 1, 1, int(flip(p))
    index, rival_index = wins + lil_bonus(1, error), 0.5 + lil_bonus(1, error)
    while pulls < 1 + 9 * rival and rival < 1 + 9 * pulls:
        if index > rival_index:
            pulls, wins = pulls + 1, wins + flip(p)
            index = wins / pulls + lil_bonus(pulls, error)
        else:
            rival += 1
            rival_index = 0.5 + lil_bonus(rival, error)
    return pulls > rival, pulls


@compiled
def pair_test(test, p, error, guess):
    """Whether the first item wins, and after how many comparisons."""
    if test == LIL:
        return lil_ucb(p, error)
    limit = math.ceil(math.log(2 / error) / (2 * guess**2)) if test == ATC else 2**62
    factor = (math.pi**2 / 3 if test == ATC else 16.0 if test == HOEFFDING else 4.01) / error
    count, wins, bar = 0, 0, 0.0
    while count < limit:
        count, wins = count + 1, wins + flip(p)
        share = wins / count
        if test == KL:
            size = share * math.log(2 * max(share, 1e-9))
            size += (1 - share) * math.log(2 * max(1 - share, 1e-9))
        else:
            size = (2 if test == ATC else 4) * (share - 0.5) ** 2
        if count * size > bar:  # the bar only rises, so most logarithms can be skipped
            bar = math.log(factor * count * count)
            if count * size > bar:
                break
    return (flip(0.5) if 2 * wins == count else 2 * wins > count), count


@compiled
def walk(test, row, order, m, rounds, error, guess):
    """One walk on the interval tree. Returns the slot, or -1 if unsure, and the comparisons."""
    q = 15 / 16 if test == ATC else 2 / 3
    at_root, at_leaf, inside = 1 - q, 1 - q ** (1 / 2), 1 - q ** (1 / 3)
    path = np.empty((40, 2), np.int64)
    path[0], depth, confirmations, spent = (0, m + 1), 0, 0, 0

    def beats(position, allowed):
        p = 0.0 if position == 0 else 1.0 if position > m else row[order[position - 1]]
        return pair_test(test, p, allowed, guess)

    for t in range(1, rounds + 1):
        better, worse = path[depth]
        is_leaf, holds = worse - better == 1, True
        allowed = at_root if depth == 0 else at_leaf if is_leaf else inside
        if depth > 0:
            holds, cost = beats(worse, allowed)
            spent += cost
            if holds:
                above, cost = beats(better, allowed)
                holds, spent = not above, spent + cost
        if is_leaf and (holds or confirmations > 0):
            confirmations += 1 if holds else -1
            spread = math.sqrt(t / 2 * math.log(math.pi**2 * t**2 / (3 * error)))
            if test == ATC and confirmations > 1 + t / 2 + spread:
                return better, spent
        elif holds:
            middle = (better + worse + 1) // 2
            above, cost = beats(middle, allowed)
            depth, spent = depth + 1, spent + cost
            path[depth] = (better, middle) if above else (middle, worse)
        else:
            depth -= 1
    sure = confirmations >= (1 + 5 * rounds / 16 if test == ATC else 1)
    return (path[depth, 0] if sure else -1), spent


@compiled
def insertion_sort(p, delta, test):
    """IIR if the test is ATC, and otherwise the binary search of Feige et al."""
    n, spent = len(p), 0
    order = np.arange(n)
    for m in range(1, n):
        slot, attempt = -1, 0
        while slot < 0:
            attempt += 1
            error = 6 * delta / (n - 1) / (math.pi * attempt) ** 2
            if test == ATC:
                height = 1 + math.ceil(math.log2(m + 1))
                rounds = math.ceil(max(4 * height, 512 / 25 * math.log(2 / error)))
            else:
                b = 6 * math.log(m) + 18 * math.log(n / delta)
                rounds = math.ceil((b + math.sqrt(b**2 - 4 * math.log(m) ** 2)) / 2) - 1
            slot, cost = walk(test, p[m], order, m, rounds, error, 0.5 ** (attempt + 1))
            spent += cost
        for place in range(m, slot, -1):
            order[place] = order[place - 1]
        order[slot] = m
    return order, spent


@compiled
def active_ranking(p, delta):
    n, t, spent = len(p), 0, 0
    order, places, wins = np.arange(n), np.arange(n), np.zeros(n)
    while len(places) > 1:
        t, spent = t + 1, spent + len(places)
        for k in range(len(places)):
            item = order[places[k]]
            rival = (item + np.random.randint(1, n)) % n  # noqa: NPY002
            wins[item] += flip(p[item, rival])
            while k and wins[order[places[k - 1]]] < wins[item]:
                order[places[k]], order[places[k - 1]] = order[places[k - 1]], item
                k -= 1
        needed = 4 * math.sqrt(t * math.log(125 * n * math.log(1.12 * t) / delta))
        kept, close_above = 0, False
        for k in range(len(places)):
            is_last = k + 1 == len(places)
            close = not is_last and wins[order[places[k]]] - wins[order[places[k + 1]]] <= needed
            if close or close_above:
                places[kept], kept = places[k], kept + 1
            close_above = close
        places = places[:kept]
    return order, spent


@compiled
def quicksort(p, items, keeps_recursion):
    """Sort in place, and return the comparisons."""
    if len(items) < 2:
        return 0
    pivot, winners = items[0], 0
    for k in range(1, len(items)):
        if flip(p[items[k], pivot]):
            items[winners], items[k], winners = items[k], items[winners + 1], winners + 1
    items[winners] = pivot
    above, below = items[:winners], items[winners + 1 :]
    if not keeps_recursion:
        above, below = above.copy(), below.copy()
    return len(items) - 1 + quicksort(p, above, True) + quicksort(p, below, True)


@compiled
def plpac(p, delta, splits_groups=True, keeps_recursion=True):
    """Without the two options this is the variant that the program of Ren et al. runs."""
    n, rounds, spent = len(p), 0, 0
    order, lead = np.arange(n), np.zeros((n, n), np.int64)
    end = np.full(n, n)  # of the group that starts at each place
    best, worst = np.zeros(n, np.int64), np.zeros(n, np.int64)
    while True:
        rounds, start, is_sorted = rounds + 1, 0, True
        needed = math.sqrt(2 * rounds * math.log(4 * (n * rounds) ** 2 / delta))
        while start < n:
            items, first, start = order[start : end[start]], start, end[start]
            size = len(items)
            if size == 1:
                continue
            for k in range(1, size):
                other = np.random.randint(k + 1)  # noqa: NPY002
                items[k], items[other] = items[other], items[k]
            spent += quicksort(p, items, keeps_recursion)
            for item in items:
                best[item], worst[item] = 0, size - 1
            for k in range(size):
                for j in range(k + 1, size):
                    a, b = items[k], items[j]
                    lead[a, b], lead[b, a] = lead[a, b] + 1, lead[b, a] - 1
                    if abs(lead[a, b]) > needed:
                        worst[a if lead[a, b] > 0 else b] -= 1
                        best[b if lead[a, b] > 0 else a] += 1
            for k in range(1, size):
                while k and best[items[k]] < best[items[k - 1]]:
                    items[k], items[k - 1], k = items[k - 1], items[k], k - 1
            reach, opened = 0, 0
            for k in range(size):
                reach = max(reach, worst[items[k]])
                if k + 1 == size or reach < best[items[k + 1]]:
                    is_sorted &= k == opened
                    if splits_groups:
                        end[first + opened] = first + k + 1
                    opened = k + 1
        if is_sorted:
            return order, spent


@compiled
def probe_rank(p, delta):
    n, spent = len(p), 0
    beats, level = np.eye(n, dtype=np.bool_), np.ones((n, n), np.int64)
    order, defeats = np.full(n, -1), np.zeros(n, np.int64)  # by items not yet output; -1 once it is
    for place in range(n):
        while (defeats == 0).sum() > 1:
            pairs = [
                (a, b)
                for a in np.flatnonzero(defeats == 0)
                for b in range(n)
                if not (beats[a, b] or beats[b, a]) and (defeats[b] > 0 or a < b)
            ]
            tau = min([level[a, b] for a, b in pairs])
            size = math.ceil(2 * 4**tau * math.log((math.pi * tau * n) ** 2 / (12 * delta)))
            for a, b in pairs:
                if level[a, b] > tau:
                    continue
                level[a, b] = level[b, a] = tau + 1
                lead, spent = np.random.binomial(size, p[a, b]) / size - 0.5, spent + size  # noqa: NPY002
                winner, loser = (a, b) if lead > 0 else (b, a)
                if abs(lead) > 0.5 ** (tau + 1) and not (beats[a, b] or beats[b, a]):
                    for x in range(n):
                        if beats[x, winner] and not beats[x, loser]:
                            for y in range(n):
                                if beats[loser, y] and not beats[x, y]:
                                    beats[x, y], defeats[y] = True, defeats[y] + 1
        order[place] = np.flatnonzero(defeats == 0)[0]
        defeats -= beats[order[place]]
    return order, spent


PEERS = {
    "iir": (insertion_sort, ATC),
    "hoeffding-lucb": (insertion_sort, HOEFFDING),
    "kl-lucb": (insertion_sort, KL),
    "lil-ucb": (insertion_sort, LIL),
    "active-ranking": (active_ranking,),
    "probe-rank": (probe_rank,),
    "plpac-ampr": (plpac, True, True),
}


def shuffled_mnl(n, trials):
    random = np.random.default_rng(n)
    logs = np.log(random.uniform(0.9, 1.1, (trials, n))) - np.log(1.5) * np.arange(n)
    logs = random.permuted(logs, axis=1)
    return (1 + np.tanh((logs[:, :, None] - logs[:, None]) / 2)) / 2


def comparisons(ranker, settings, matrices, delta, threads):
    """Each run's comparisons, on matrices whose items are already shuffled."""

    def share(first):
        return [ranker(p, delta, *settings)[1] for p in matrices[first::threads]]

    with ThreadPoolExecutor(threads) as pool:
        return np.concatenate(list(pool.map(share, range(threads))))
