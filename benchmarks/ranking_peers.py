"""Each ranking method's best peer: from (index_a, index_b, margin, n) to a score for each item."""

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import LinearOperator, cg, eigsh, lsqr, svds


def summed(a, b, values, n):
    return scipy.sparse.csr_array((values, (a, b)), shape=(n, n))


def net(a, b, values, n):
    return (matrix := summed(a, b, values, n)) - matrix.T


def winners_and_losers(a, b, margin):
    return np.where(margin > 0, a, b), np.where(margin > 0, b, a)


def design_matrix(a, b, n):
    entries = np.tile([1.0, -1.0], len(a)), np.column_stack([a, b]).ravel()
    return scipy.sparse.csr_array((*entries, np.arange(0, 2 * len(a) + 1, 2)), shape=(len(a), n))


def scipy_lsqr(a, b, margin, n):
    return lsqr(design_matrix(a, b, n), margin, atol=1e-5, btol=1e-5)[0]


def scipy_huber(a, b, margin, n):
    """Reweighted least squares, warm-started, until the scores stop moving."""
    design, scores = design_matrix(a, b, n), np.zeros(n)
    for _ in range(25):
        sizes = np.abs(margin - design @ scores)
        limit = 1.345 * 1.4826 * np.median(sizes)
        weight = limit / np.maximum(sizes, limit)
        normal = LinearOperator((n, n), lambda x, w=weight: (w * (design @ x)) @ design + 0.1 * x)
        before, scores = scores, cg(normal, (weight * margin) @ design, scores, rtol=1e-4)[0]
        if np.linalg.norm(scores - before) <= 1e-3 * np.linalg.norm(scores):
            break
    return scores


def scipy_syncrank(a, b, margin, n):
    """The paper's method, cut opposite the mean phase."""
    root = np.sqrt(np.bincount(a, minlength=n) + np.bincount(b, minlength=n))
    half = summed(a, b, np.exp(1j * np.pi * margin / (n - 1)) / (root[a] * root[b]), n)
    top = eigsh(half + half.conj().T, 1, which="LA", tol=1e-6, v0=root + 0j)[1][:, 0]
    return np.angle(top / top.sum())


def scipy_svd(a, b, margin, n):
    plane = svds(net(a, b, margin, n), 2, tol=1e-5, random_state=0)[0]
    x, y = plane.sum(axis=0)
    return oriented(plane @ [-y, x], a, b, margin)


def scipy_serialrank(a, b, margin, n):
    results = net(a, b, margin, n).sign()
    likeness = 1 - results @ (results @ np.ones(n))

    def product(x):
        x = x - x.mean()
        y = x - results @ (results @ x) + (likeness.max() + 1 - likeness) * x
        return y - y.mean()

    top = eigsh(LinearOperator((n, n), product, dtype=float), 1, which="LA", tol=1e-5)[1][:, 0]
    return oriented(top, a, b, margin)


def oriented(scores, a, b, margin):
    return scores * np.sign(np.sign(margin) @ np.sign(scores[a] - scores[b]))


def evalica_bradley_terry(a, b, margin, n):
    import evalica

    winners = np.array([evalica.Winner.Y, evalica.Winner.X], object)[(margin > 0).astype(int)]
    fit = evalica.bradley_terry(a.tolist(), b.tolist(), winners.tolist())
    return fit.scores.sort_index().to_numpy()


def choix_bradley_terry(a, b, margin, n):
    import choix

    wins = summed(*winners_and_losers(a, b, margin), np.ones(len(a)), n)
    return choix.ilsr_pairwise_dense(wins.toarray(), alpha=1e-3 / n, tol=1e-3)


def choix_rank_centrality(a, b, margin, n):
    import choix

    games = np.column_stack(winners_and_losers(a, b, margin)).tolist()
    return choix.rank_centrality(n, games, alpha=1e-3 / n)


def springrank_package(a, b, margin, n):
    from springrank import SpringRank

    wins = scipy.sparse.csr_matrix(summed(*winners_and_losers(a, b, margin), np.ones(len(a)), n))
    return SpringRank(alpha=1, rtol=1e-5).fit(wins).ranks


# A peer's name starts with the package that it needs.
PEERS = {
    "syncrank": [evalica_bradley_terry, choix_bradley_terry],
    "syncrank-paper": [scipy_syncrank],
    "least-squares": [scipy_lsqr],
    "huber": [scipy_huber],
    "bradley-terry": [evalica_bradley_terry, choix_bradley_terry],
    "springrank": [springrank_package],
    "rank-centrality": [choix_rank_centrality],
    "serialrank": [scipy_serialrank],
    "svd": [scipy_svd],
}
