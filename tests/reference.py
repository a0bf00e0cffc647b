"""The papers' equations as printed: the tests' oracle, and the benchmark's baseline.

Each function takes its weights from the layer that it mirrors, and shares no computation with it.
"""

import torch
from torch import nn
from torch.nn import functional as F
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

LSTM_WEIGHTS = ("weight_ih_l0", "weight_hh_l0", "bias_ih_l0", "bias_hh_l0")


def packed_lstm(ours, inputs, mask):
    """torch's own LSTM on packed sequences, with the weights of our LSTM or BiLSTM."""
    both_ways = hasattr(ours, "leftward")
    one_way = ours.rightward
    lstm = nn.LSTM(
        one_way.input_size,
        one_way.hidden_size,
        batch_first=True,
        bidirectional=both_ways,
        device="meta",
    )
    weights = {name: getattr(one_way, name) for name in LSTM_WEIGHTS}
    if both_ways:
        weights |= {f"{name}_reverse": getattr(ours.leftward, name) for name in LSTM_WEIGHTS}
    inputs = F.dropout(inputs, ours.dropout.p, ours.training)
    packed = pack_padded_sequence(inputs, mask.sum(1).cpu(), batch_first=True, enforce_sorted=False)
    states, _ = torch.func.functional_call(lstm, weights, (packed,))
    return pad_packed_sequence(states, batch_first=True, total_length=mask.shape[1])[0]


def softmax_over(scores, mask, dim):
    return scores.masked_fill(~mask, -torch.inf).softmax(dim)


def relevance_filter(p, q, q_mask):
    """r_j = max_i cos(q_i, p_j); p'_j = r_j p_j."""
    cosines = (p @ q.transpose(1, 2)) / (p.norm(dim=2)[:, :, None] * q.norm(dim=2)[:, None])
    return cosines.masked_fill(~q_mask[:, None], -torch.inf).max(2, keepdim=True).values * p


def coattention(D, Q, p_mask, q_mask):
    """With words as columns, as printed: D is (B, l, N) and Q is (B, l, M)."""
    L = D.transpose(1, 2) @ Q  # N x M
    A_Q = softmax_over(L, p_mask[:, :, None], 1)  # each column sums to one over the passage
    A_D = softmax_over(L.transpose(1, 2), q_mask[:, :, None], 1)  # ... over the question
    C_Q = D @ A_Q
    return torch.cat([Q, C_Q], 1) @ A_D  # C^D, 2l x N


def highway_maxout(ours, U, o, u_s, u_e):
    def maxout(x, W, b):
        return F.linear(x, W, b).unflatten(2, (ours.pool, -1)).max(2).values

    r = torch.tanh(F.linear(torch.cat([o, u_s, u_e], 1), ours.summary.weight))
    W1 = torch.cat([ours.first_token.weight, ours.first_summary.weight], 1)
    m1 = maxout(
        torch.cat([U, r[:, None].expand(-1, U.shape[1], -1)], 2), W1, ours.first_summary.bias
    )
    m2 = maxout(m1, ours.second.weight, ours.second.bias)
    return maxout(torch.cat([m1, m2], 2), ours.third.weight, ours.third.bias)[..., 0]


def pointing_decoder(ours, U, mask):
    """Start and end scores (B, H, N), and how many guesses each row makes before it stops."""
    rows = torch.arange(len(U), device=U.device)
    s, e, state = torch.zeros_like(rows), mask.sum(1) - 1, None
    alphas, betas, moved = [], [], []
    for _ in range(ours.iterations):
        state = ours.cell(torch.cat([U[rows, s], U[rows, e]], 1), state)
        alpha = highway_maxout(ours.start_scorer, U, state[0], U[rows, s], U[rows, e])
        alphas.append(alpha.masked_fill(~mask, -torch.inf))
        new_s = alphas[-1].argmax(1)
        seen = new_s if ours.original else s
        beta = highway_maxout(ours.end_scorer, U, state[0], U[rows, seen], U[rows, e])
        betas.append(beta.masked_fill(~mask, -torch.inf))
        new_e = betas[-1].argmax(1)
        moved.append((new_s != s) | (new_e != e))
        s, e = new_s, new_e
    made = [ours.iterations] * len(U)
    if ours.original:
        made = [[*row[:-1], False].index(False) + 1 for row in torch.stack(moved, 1).tolist()]
    return torch.stack(alphas, 1), torch.stack(betas, 1), made


def weighted_cosine(v1, v2, W):
    """m_k = cos(W_k ∘ v1, W_k ∘ v2) for every pair of rows: (B, N, M, K)."""
    a, b = W * v1[:, :, None], W * v2[:, :, None]  # (B, N, K, h) and (B, M, K, h)
    return F.cosine_similarity(a[:, :, None], b[:, None], dim=4)


def weighted_cosine_by_products(v1, v2, W):
    """The same, one matrix product per perspective, as public code has it. This one is timed."""
    a, b = W[:, None] * v1[:, None], W[:, None] * v2[:, None]  # (B, K, N, h) and (B, K, M, h)
    norms = a.norm(dim=3)[..., None] * b.norm(dim=3)[:, :, None]
    return (a @ b.transpose(2, 3) / norms.clamp_min(1e-8)).permute(0, 2, 3, 1)


def matching(ours, P, Q, q_mask, cosine=weighted_cosine_by_products):
    rows, lengths, real = torch.arange(len(P)), q_mask.sum(1), q_mask[:, None, :, None]
    features = []
    for direction, (p, q) in enumerate(zip(P.chunk(2, 2), Q.chunk(2, 2), strict=True)):
        for strategy, W in zip(ours.strategies, ours.weight[direction], strict=True):
            if strategy == "full":
                whole = q[rows, lengths - 1] if direction == 0 else q[:, 0]
                features.append(cosine(p, whole[:, None], W)[:, :, 0])
            elif strategy == "max":
                features.append(cosine(p, q, W).masked_fill(~real, -torch.inf).max(2).values)
            else:
                features.append((cosine(p, q, W) * real).sum(2) / lengths[:, None, None])
    return torch.cat(features, 2)


def embed(model, batch, tokens):
    words, embedding = batch.words, model.embedding
    vectors = words.vectors.to(model.dtype)[tokens]
    if embedding.unknown is not None:
        vectors = torch.where(words.unknown[tokens][..., None], embedding.unknown, vectors)
    if embedding.offsets is not None:
        vectors = vectors + embedding.offsets(words.tuned[tokens])
    if getattr(model, "characters", None):
        characters = words.characters[tokens].flatten(0, 1).long()
        real = characters > 0
        states = packed_lstm(model.characters.lstm, model.characters.characters(characters), real)
        last = states[torch.arange(len(states)), real.sum(1) - 1]
        vectors = torch.cat([vectors, last.unflatten(0, tokens.shape)], 2)
    return vectors


def encode(model, batch):
    encoder, p_mask, q_mask = model.encoder, batch.passage_mask, batch.question_mask
    p, q = embed(model, batch, batch.passage), embed(model, batch, batch.question)
    if encoder.filter:
        p = relevance_filter(p, q, q_mask)
    question_reader = encoder.question_reader or encoder.passage_reader
    return packed_lstm(encoder.passage_reader, p, p_mask), packed_lstm(question_reader, q, q_mask)


def dcn(model, batch):
    p_mask, q_mask = batch.passage_mask, batch.question_mask
    D, Q = encode(model, batch)
    if model.original:  # the sentinels go first here; their place makes no difference
        D = torch.cat([model.passage_sentinel.state.expand(len(D), 1, -1), D], 1)
        Q = torch.cat([model.question_sentinel.state.expand(len(Q), 1, -1), Q], 1)
        p_mask, q_mask = (F.pad(mask, (1, 0), value=True) for mask in (p_mask, q_mask))
    if model.question_projection is not None:
        Q = torch.tanh(model.question_projection(Q))
    C_D = coattention(D.transpose(1, 2), Q.transpose(1, 2), p_mask, q_mask).transpose(1, 2)
    fused = torch.cat([D, C_D], 2)[:, int(model.original) :]
    U = packed_lstm(model.fusion, fused, batch.passage_mask)
    return pointing_decoder(
        model.decoder, F.dropout(U, model.dropout.p, model.training), batch.passage_mask
    )


def mpcm(model, batch):
    mask = batch.passage_mask
    m = matching(model.matching, *encode(model, batch), batch.question_mask)
    states = [packed_lstm(aggregator, m, mask) for aggregator in model.aggregators]
    logits = [model.classifiers(F.dropout(s, model.dropout.p, model.training)) for s in states]
    start, end = (s.masked_fill(~mask, -torch.inf) for s in (logits[0][..., 0], logits[-1][..., 1]))
    return start[:, None], end[:, None], [1] * len(m)


def forward(model, batch):
    return (dcn if hasattr(model, "decoder") else mpcm)(model, batch)


def cumulative_loss(start, end, made, gold):
    """The sum of both ends' cross-entropies over the guesses made, averaged over the batch."""
    total, made = 0, torch.tensor(made, device=gold.device)
    for i in range(start.shape[1]):
        each = F.cross_entropy(start[:, i], gold[:, 0], reduction="none")
        each = each + F.cross_entropy(end[:, i], gold[:, 1], reduction="none")
        total = total + (each * (i < made)).mean()
    return total
