"""A 1-bit policy learns to balance a pole. It needs gymnasium: pip install gymnasium

python examples/cartpole.py
mpirun -n 4 python examples/cartpole.py --cluster
"""

import argparse
import statistics

import gymnasium

import bitfinch

# The cart's place and speed, and the pole's angle and turning speed: the ranges in which they matter.
INPUTS = [(-2.4, 2.4), (-2.0, 2.0), (-0.2, 0.2), (-2.0, 2.0)]
FRESH_SEEDS = range(1 << 32, (1 << 32) + 100)  # evolve's own are lower
environment = gymnasium.make("CartPole-v1")


def reward(policy: bitfinch.Model, seed: int) -> float:
    """One episode: a point for each step that the pole stays up, 500 at most."""
    observation, _ = environment.reset(seed=seed)
    total, over = 0.0, False
    while not over:
        observation, points, fallen, timed_out, _ = environment.step(policy.predict(observation[None])[0])
        total, over = total + float(points), fallen or timed_out
    return total


def fresh_reward(policy: bitfinch.Model) -> float:
    return statistics.mean(reward(policy, seed) for seed in FRESH_SEEDS)


def main() -> None:
    parser = argparse.ArgumentParser(description="Evolve a 1-bit policy for CartPole-v1.")
    parser.add_argument("--seconds", type=float, default=10)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--cluster", action="store_true", help="share the work between mpirun's processes")
    options = parser.parse_args()
    policy = bitfinch.evolve(reward, INPUTS, 2, options.seconds, seed=options.seed, cluster=options.cluster)
    print(f"Mean reward over {len(FRESH_SEEDS)} fresh episodes: {fresh_reward(policy):.1f}")


if __name__ == "__main__":
    main()
