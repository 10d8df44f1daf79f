using Arena;
using Cellmesh.Motion;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

internal static class PredictionTests
{
    public static IEnumerable<Test> All(Server arena) =>
    [
        new("prediction: an input goes out for each tick, applies at once, and is drawn over its tick", OneForEachTick),
        new("prediction: there is no correction when the server agrees", ServerAgrees),
        new("prediction: a correction replays the pending inputs, and half of it is drawn away in 50 ms", Corrects),
        new("prediction: a correction of over 3 m is drawn at once", Snaps),
        new("prediction: a replay has each input as it was sent, and a state may change in place", OwnState),
        new("prediction: inputs to spare slow the client down", SlowsDown),
        new("prediction: a stall is made up for by at most 100 ms of inputs", Stall),
        new("prediction: at most a second's inputs wait for the server", PendingCap),
        new("prediction: a handover drops the pending inputs, whose numbers begin again", Handover),
        new("prediction: inputs go on while the client is away, and a resume brings no correction", Resume),
        new("prediction: no input is due before the login, outside a space, or after the end", Idle),
        new("prediction: an input that the client has no room for is not applied, and a malformed one throws", NotSent),
        new("prediction: only a call to the cell part of a space that rewinds has the drawn tick", DrawnTick),
        new("prediction: calls claim the tick of the last poll, however long the game has drawn", OneTickForEachPoll),
        new("prediction: walking along the walls of a real arena on a slow network brings no correction", () => RealArena(arena)),
    ];

    private static void OneForEachTick()
    {
        using var match = new Match();
        Check.Same([0, 1, 0], [match.Play(0.5), match.Play(0.5), match.Play(0.25)]);
        Check.Equal(1, match.Prediction.State.X);
        Check.Equal(0.25f, match.Prediction.Position?.X);

        var call = match.Calls.Single();
        Check.Equal("Controls", call.Text(CallFields.Name));
        Check.Equal(new Controls { X = 1 }, Controls.FromValue(Unpacker.Unpack(call.Bytes(CallFields.Args))));
        Check.That(!call.Has(CallFields.WantsReply));
    }

    private static void ServerAgrees()
    {
        using var match = new Match();
        match.PlayEach(3);
        for (var lastCall = 1; lastCall < 40; lastCall++)
        {
            match.Frame(Match.Ack(lastCall, x: lastCall));
            match.Play(1);
            Check.Equal(0f, match.Prediction.Correction);
            Check.Equal(lastCall + 3, match.Prediction.State.X);
        }
        match.Play(0);
        Check.Equal(null, match.Prediction.Correction);
    }

    private static void Corrects()
    {
        using var match = new Match();
        match.PlayEach(3);
        var drawn = match.Prediction.Position;

        match.Frame(Match.Ack(1, x: 1, z: 2));
        match.Play(0);
        Check.Equal(2f, match.Prediction.Correction);
        Check.Equal(new Position(3, 0, 2), match.Prediction.State);
        Check.Equal(drawn, match.Prediction.Position);

        match.Play(0.05 * Match.TickHz);
        Check.Near(1, match.Prediction.Position!.Value.Z);
        match.Play(0.05 * Match.TickHz);
        Check.Near(1.5, match.Prediction.Position!.Value.Z);
    }

    private static void Snaps()
    {
        using var match = new Match();
        match.PlayEach(2);
        match.Frame(Match.Ack(1, x: 1, z: 3.5f));
        match.Play(0);
        Check.Equal(3.5f, match.Prediction.Correction);
        Check.Equal(new Position(2, 0, 3.5), match.Prediction.Position);
    }

    private static void OwnState()
    {
        using var match = new Match();
        var prediction = new Prediction<Controls, List<float>>(
            match.Client,
            Controls.FromValue,
            serverState: (_, at) => [at.X],
            step: (steps, input, _) =>
            {
                steps.Add(input.X);
                return steps;
            },
            position: steps => new Position(steps.Sum(), 0, 0));
        var reused = new Controls { X = 1 };
        prediction.Update(() => reused);
        match.Pass(1.5);
        prediction.Update(() => reused);
        Check.Equal(0.5f, prediction.Position?.X);

        reused.X = 9;
        match.Frame(Match.Ack(x: 2));
        prediction.Update(() => reused);
        Check.Same([2, 1], prediction.State!);
    }

    private static void SlowsDown()
    {
        foreach (var (spare, inputs) in new[] { (0u, 171), (1u, 160), (4u, 136), (50u, 136) })
        {
            using var match = new Match();
            var sent = 0;
            for (var tick = 0; tick < 171; tick++)
            {
                match.Frame(Match.Ack(sent, spare: spare));
                sent += match.Play(1);
            }
            Check.Equal(inputs, match.Calls.Count);
        }
    }

    private static void Stall()
    {
        using var match = new Match();
        Check.Same([1, 2], [match.Play(30), match.Play(30)]);
    }

    private static void PendingCap()
    {
        using var match = new Match();
        Check.Equal(Match.TickHz, match.PlayEach(40));
        Check.Equal(Match.TickHz, match.Prediction.Position!.Value.X);
        match.Frame(Match.Ack(2, x: 2));
        Check.Equal(2, match.PlayEach(5));
    }

    private static void Handover()
    {
        using var match = new Match();
        match.PlayEach(3);
        match.Script.Receive(Messages.Control(1, 2));
        Check.Equal(0, match.Play(1));
        Check.Equal(null, match.Prediction.Position);

        match.Enter(2, Match.Ack(x: 10));
        match.Play(0);
        Check.Equal(10, match.Prediction.State.X);
        Check.Equal(null, match.Prediction.Correction);

        match.Play(1);
        Check.Equal(11, match.Prediction.State.X);
        Check.Equal((1ul, 1ul), (match.Calls[^1].Number(CallFields.Number), match.Calls[^1].Number(CallFields.Turn)));
    }

    private static void Resume()
    {
        using var match = new Match();
        match.PlayEach(2);
        match.Script.Break();
        Check.That(!match.Client.IsConnected);
        Check.Equal(2, match.PlayEach(2));

        match.Script.Receive(Messages.Welcome());
        Check.Same([1ul, 2ul, 3ul, 4ul], match.Calls.Select(call => call.Number(CallFields.Number)));
        match.Tick += 10;
        match.Enter(1, Match.Ack(2, x: 2));
        match.Play(0);
        Check.Equal(0f, match.Prediction.Correction);
        Check.Equal(4, match.Prediction.State.X);
    }

    private static void Idle()
    {
        using var client = new Client();
        var idle = new Prediction<Controls>(client, Controls.FromValue, (at, _, _) => at);
        idle.Update(() => throw new CheckFailedException("an input was due"));
        Check.Equal(null, idle.Position);
        Check.That(WallGrid.Of(client).IsWalkable(-5, 9));

        using var match = new Match();
        match.Enter(1, null);
        Check.Equal(0, match.PlayEach(3));
        Check.Equal(null, match.Prediction.Position);

        match.Enter(1, Match.Ack(x: 5));
        match.Play(0);
        match.Client.LogOut();
        Check.Equal(0, match.PlayEach(3));
        Check.Equal(5, match.Prediction.State.X);
    }

    private static void NotSent()
    {
        using var match = new Match();
        Check.Equal("bad_arguments", Check.Throws<RefusalException>(() => match.Play(1, new Controls { X = float.NaN })).Code);

        for (var count = 0; count < Limit.UnconfirmedCalls; count++) match.Client.Send("Do", Value.Map());
        Check.Equal(1, match.Play(1));
        Check.Equal(0, match.Prediction.State.X);
        Check.Equal(Limit.UnconfirmedCalls, match.Calls.Count);
    }

    private static void DrawnTick()
    {
        using var match = new Match(rewinds: true);
        match.Pass(1);
        match.Frame(Match.Ack());
        match.Play(1.3);
        match.Client.Send(new Controls());
        match.Client.Send("Do", Value.Map());

        // A callback runs before the poll has drawn anything of the new space.
        match.Client.SpaceChanged += _ => match.Client.Send(new Controls());
        match.Tick = 1;
        match.Enter(1, Match.Ack());

        // Playback is now before the first frame, whose poses it draws.
        match.Client.Send(new Controls());

        match.Rewinds = false;
        match.Enter(1, Match.Ack());
        // The first call is the input that the prediction has sent for its tick.
        var drawn = (ulong)Math.Round(100.3 * 256);
        Check.Same([drawn, drawn, 0ul, 256ul, 256ul, 0ul], match.Calls.Select(call => call.Number(CallFields.DrawnTick)));
    }

    private static void OneTickForEachPoll()
    {
        using var match = new Match(rewinds: true);
        for (var tick = 1; tick <= 3; tick++)
        {
            match.Pass(1);
            match.Frame(Match.Ack(), x: 1);
        }

        match.Play(0.5);
        match.Pass(0.25);
        match.Client.Send(new Controls());
        Check.Equal(1.5f, match.Client.Player!.SmoothPosition?.X);
        Check.Same([101.5, 101.5], match.Calls.Select(call => call.Number(CallFields.DrawnTick) / 256.0));
    }

    private static void RealArena(Server arena)
    {
        using var game = Game.LogIn(arena.Url("tcp"), new Login { Name = "Ann" });
        var client = game.Client;
        game.Ask(new PlayFree());
        game.Until(() => client.Player?.GetFighter()?.Hp > 0);

        var tuning = client.Entities[client.Space!.Entity].GetTuning()!;
        var walker = new Walker(tuning.Speed, tuning.Radius);
        var prediction = new Prediction<Controls>(
            client, Controls.FromValue, (at, input, seconds) => walker.Step(at, (input.X, input.Z), seconds, WallGrid.Of(client)));
        var grid = WallGrid.Of(client);
        Check.That(grid.IsTransparent(12, 7) && !grid.IsWalkable(12, 7) && !grid.IsTransparent(0, 0), "the map has a pit and a wall");

        // Towards the nearer long wall, and along that to the far side. Each way from a spawn point soon meets a wall.
        var start = client.Player!.Position!.Value;
        var controls = new Controls { X = start.X < 18 ? 0.3f : -0.3f, Z = start.Z < 12 ? -0.9f : 0.9f };
        bool TouchesWall(Position at) => !grid.IsWalkable((int)at.X, (int)(at.Z + Math.Sign(controls.Z) * (walker.Radius + 0.01)));

        // The prediction leaves other bodies out, so a computer that touches the player does bring corrections.
        bool IsTouching(Replica other)
        {
            if (other == client.Player || other.GetFighter() is not { Hp: > 0 }) return false;
            var there = other.Position!.Value;
            var here = client.Player!.Position!.Value;
            return Math.Sqrt(Math.Pow(there.X - here.X, 2) + Math.Pow(there.Z - here.Z, 2)) < 3 * walker.Radius;
        }

        // The prediction has no rule for a fall, so the walk ends if a computer brings the player down.
        var frames = 0;
        var atWall = new List<float>();
        game.Until(() =>
        {
            prediction.Update(() => controls);
            if (prediction.Correction is float correction)
            {
                frames++;
                if (TouchesWall(prediction.State) && !client.Entities.Values.Any(IsTouching)) atWall.Add(correction);
            }
            return frames == 180 || client.Player.GetFighter()!.Hp == 0;
        });

        var exact = atWall.Count(correction => correction == 0);
        Check.That(atWall.Count >= 20 && exact >= 0.9 * atWall.Count, $"enough frames at a wall are exact: {exact} of {atWall.Count}");
        Check.That(Math.Abs(client.Player.Position!.Value.X - start.X) > 1, "the server has moved the player");
        Check.That(client.RoundTrip > TimeSpan.FromMilliseconds(70));
    }
}
