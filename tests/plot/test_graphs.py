import numpy as np
import pytest
from matplotlib.colors import same_color
from numpy.testing import assert_allclose, assert_array_equal

from skspn import CircuitBuilder, MSPNDensityEstimator
from skspn.belief import Network, Structure
from skspn.plot import BeliefNetworkDisplay, CircuitDisplay, TraceDisplay


def test_a_small_circuit_is_drawn_whole_and_a_shared_node_once():
    b = CircuitBuilder()
    shared = b.sum([b.poisson(1, rate=2.5), b.poisson(1, rate=7.5)], [0.4, 0.6])
    low, high = (b.product([b.gaussian(0, mean, std=1), shared]) for mean in (-1, 5))
    circuit = b.build(b.sum([low, high], [0.25, 0.75]))
    display = CircuitDisplay.from_circuit(circuit, columns=["a", "b"])

    assert (len(display.nodes), len(display.edges)) == (circuit.n_nodes, circuit.n_edges) == (8, 8)
    assert display.nodes["kind"].value_counts().to_dict() == {"leaf": 4, "sum": 2, "product": 2}
    at = {text.get_text(): text for text in display.ax_.texts}
    for weight, leaf in ("0.40", "b: 2"), ("0.60", "b: 7"):
        assert at[weight].get_position()[1] == at[leaf].xy[1]
    assert {"0.25", "0.75", "a: -1", "a: 5"} < set(at)
    x = display.positions_[:, 0]
    assert (x[display.edges["parent"]] < x[display.edges["child"]]).all()
    assert len(np.unique(display.positions_, axis=0)) == 8


@pytest.mark.parametrize("max_nodes", [1, 9, 40])
def test_a_collapsed_tree_accounts_for_every_node_weight_and_column(model, max_nodes):
    display = CircuitDisplay.from_estimator(model, max_nodes=max_nodes)
    nodes, edges = display.nodes, display.edges
    assert max_nodes - 5 <= len(nodes) <= max_nodes < model.circuit_.n_nodes
    assert nodes["n_nodes"].sum() == model.circuit_.n_nodes
    for parent, own in edges.groupby("parent"):
        scopes, whole = nodes["scope"][own["child"]], nodes["scope"][parent]
        if nodes["kind"][parent] == "sum":
            assert own["weight"].sum() == pytest.approx(1)
            assert set(scopes) == {whole}
        else:
            assert sorted(name for scope in scopes for name in scope) == sorted(whole)


def test_a_latent_tree_stays_within_the_bound(customers):
    model = MSPNDensityEstimator(structure="latent_tree", max_iter=1, random_state=0).fit(customers)
    closed, display = (CircuitDisplay.from_estimator(model, max_nodes=n) for n in (1, 60))
    assert closed.nodes["n_nodes"].item() == model.circuit_.n_nodes
    assert 50 < len(display.nodes) <= 60
    assert_allclose(display.edges.dropna().groupby("parent")["weight"].sum(), 1)
    with pytest.raises(ValueError, match="max_nodes must be"):
        CircuitDisplay.from_estimator(model, max_nodes=10**6)


def test_a_lone_leaf_is_a_circuit():
    b = CircuitBuilder()
    display = CircuitDisplay.from_circuit(b.build(b.categorical(0, [0.1, 0.2, 0.7])))
    assert [text.get_text() for text in display.ax_.texts] == ["0: 2"]


def test_edges_join_their_units_and_show_jumps_signs_and_sizes():
    weights = np.zeros((4, 4))
    weights[0, 2], weights[1, 3], weights[2, 3] = 1.0, -4.0, 2.0
    network = Network((2, 1, 1), weights != 0, weights, np.zeros(4), np.ones(4))
    display = BeliefNetworkDisplay.from_network(network)
    lines, at = display.edges_, display.positions_
    assert_array_equal(at[:, 1], [0, 0, 1, 2])
    curves = np.array(lines.get_segments())
    assert_allclose(curves[:, [0, -1]], at[[[2, 0], [3, 1], [3, 2]]])
    is_curved = np.abs(curves[:, 10] - curves[:, [0, -1]].mean(axis=1)).max(axis=1) > 0.1
    jumping = [False, True, False]
    assert is_curved.tolist() == jumping
    assert [same_color(colour[:3], "C1") for colour in lines.get_colors()] == jumping
    assert [dashes is not None for _, dashes in lines.get_linestyles()] == jumping
    assert np.argsort(lines.get_linewidths()).tolist() == [0, 2, 1]


def test_a_network_without_edges():
    display = BeliefNetworkDisplay.from_network(Structure((3,), np.zeros((3, 3), bool)))
    display.figure_.draw_without_rendering()
    assert (len(display.positions_), len(display.edges_.get_segments())) == (3, 0)
    with pytest.raises(ValueError, match="columns must be 3 names"):
        BeliefNetworkDisplay.from_network(display.network, columns=["a"])


def test_a_constant_column_names_no_unit(belief_network):
    display = BeliefNetworkDisplay.from_estimator(belief_network)
    assert display.columns == ["$x$", "$y$"]
    assert len(display.edges_.get_segments()) == belief_network.network_.n_edges


def test_causes_are_numbered_at_their_units(belief_network):
    display = BeliefNetworkDisplay.from_estimator(belief_network)
    assert [text.get_text() for text in display.ax_.texts] == ["0"]
    assert display.ax_.texts[0].get_position() == tuple(display.positions_[display.causes[0]])
    assert display.causes[0] >= belief_network.network_.layer_sizes[0]


def test_traces(belief_network, model):
    display = TraceDisplay.from_estimator(belief_network)
    assert [ax.get_ylabel() for ax in display.axes_] == list(belief_network.diagnostics_.index)
    for ax in display.axes_:
        expected = belief_network.trace_[ax.get_ylabel()].to_numpy().reshape(2, 12)
        assert_array_equal([line.get_ydata() for line in ax.lines], expected)
        assert f"{belief_network.diagnostics_['r_hat'][ax.get_ylabel()]:.2f}" in ax.get_title()
        assert ax.patches[0].get_width() == 6
    with pytest.raises(ValueError, match="must be a CIBPBeliefNetwork; got MSPN"):
        TraceDisplay.from_estimator(model)
