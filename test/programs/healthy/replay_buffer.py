"""Q-learning from a replay buffer on the device, which fills and then drops its oldest entries."""

import copy
import random
from collections import deque, namedtuple

import torch
from torch import nn

Transition = namedtuple("Transition", "state reward next_state")
ENVIRONMENTS, PIXELS = 16, 84 * 84

random.seed(0)
policy = nn.Sequential(nn.Linear(PIXELS, 128), nn.ReLU(), nn.Linear(128, 6)).cuda()
target = copy.deepcopy(policy)
optimizer = torch.optim.Adam(policy.parameters())
memory = deque(maxlen=120)


def learn():
    batch = Transition(*map(torch.cat, zip(*random.sample(memory, 8), strict=True)))
    with torch.no_grad():
        expected = batch.reward + 0.99 * target(batch.next_state).amax(1)
    loss = nn.functional.smooth_l1_loss(policy(batch.state).amax(1), expected)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()


state = torch.rand(ENVIRONMENTS, PIXELS, device="cuda")
for frame in range(300):
    with torch.no_grad():
        policy(state).argmax(1).tolist()
    next_state = torch.rand(ENVIRONMENTS, PIXELS, device="cuda")
    memory.append(Transition(state, torch.rand(ENVIRONMENTS).cuda(), next_state))
    state = next_state
    if len(memory) >= 20:
        learn()
    if frame % 50 == 0:
        target.load_state_dict(policy.state_dict())
