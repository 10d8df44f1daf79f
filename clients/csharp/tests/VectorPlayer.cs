using System.Globalization;
using System.Text.Json.Nodes;
using Cellmesh.Wire;

namespace Cellmesh.Tests;

/// <summary>Plays the steps of a vector on a client, and puts what comes of them in the vectors' terms.</summary>
internal sealed class VectorPlayer : IDisposable
{
    private static readonly string[] Lists = ["sent", "replies", "refused_sends", "calls", "notices"];
    private static readonly string[] Singles = ["queued", "close"];
    private readonly Script script = new(new Login { GuestToken = "guest", IdToken = "jwt" });
    private readonly List<(string Key, Value Value)> caused = [];
    private readonly List<(Value Part, Value Number, Task<Value> Reply)> asked = [];
    private readonly HashSet<string> handled = [];

    public VectorPlayer()
    {
        Client.Refused += refusal => caused.Add(("refused_sends", refusal.Code));
        Client.Notice += text => caused.Add(("notices", text));
        Client.Queued += position => caused.Add(("queued", position));
        Client.Interrupted += cause =>
            caused.Add(("close", Value.Map(("code", cause.Code), ("reason", cause.Message), ("resumes", true))));
        Client.Closed += cause =>
            caused.Add(("close", Value.Map(("code", cause.Code), ("reason", cause.Message), ("resumes", false))));
        Client.Changed += (replica, change) => caused.Add(("changes", Describe(replica, change)));
    }

    private Client Client => script.Client;

    public void Take(JsonNode step)
    {
        caused.Clear();
        script.Connection.Sent.Clear();
        foreach (var name in step["expect"]?["calls"].Items().Select(call => (string)call["name"]!).Where(handled.Add) ?? [])
        {
            Client.Handle(name, args => caused.Add(("calls", Value.Map(("name", name), ("args", args)))));
        }

        if (step["call"] is { } call) Call(call.ToRecord());
        else if (step["reconnect"] is { } resume) Reconnect(resume.ToRecord());
        else script.Receive((step["receive"] ?? step["reject"]).Hex());
        if (step["reject"] is not null) Check.Equal("bad_message", script.Game.End?.Code);

        var sent = script.Connection.Sent.Select(message => new Fields(message).Message(2)).OrderBy(each => each.Number(1));
        caused.AddRange(sent.Select(each => ("sent", Value.Map(
            ("part", each.Number(1)), ("number", each.Number(2)), ("name", each.Text(3)), ("args", Unpacker.Unpack(each.Bytes(4))),
            ("wants_reply", each.Number(5) == 1), ("turn", each.Number(6))))));
    }

    public void Expect(JsonObject expectation, string note)
    {
        var expected = expectation.ToRecord();
        var answered = asked.Where(each => each.Reply.IsCompleted).OrderBy(each => (each.Part.AsInteger, each.Number.AsInteger))
            .ToList();
        asked.RemoveAll(answered.Contains);
        caused.AddRange(answered.Select((each, index) =>
            ("replies", Value.Map(("part", each.Part), ("number", each.Number),
                Outcome(each.Reply, expected["replies"][index]["refusal"])))));
        foreach (var key in expectation.Select(entry => entry.Key).Union(Lists).Union(Singles))
        {
            Check.Equal(expected[key].IsNil && Lists.Contains(key) ? Value.List([]) : expected[key], Actual(key), $"{note}: {key}");
        }
    }

    public void Dispose() => script.Dispose();

    private static (Value, Value) Outcome(Task<Value> reply, Value expected)
    {
        if (reply.IsCompletedSuccessfully) return ("value", reply.Result);
        var refusal = Check.Failed<RefusalException>(reply);
        (Value Key, Value Value)[] all =
            [("code", refusal.Code), ("reason", refusal.Message), ("cause", refusal.Cause ?? ""), ("detail", refusal.Detail)];
        return ("refusal", Value.Map(all.Where(entry => expected.AsMap?.ContainsKey(entry.Key) ?? true).ToArray()));
    }

    private static Value Describe(Replica replica, Change change)
    {
        List<(Value, Value)> entries =
        [
            ("entity", Id(replica)), ("field", $"{change.Component}.{change.Field}"),
            ("type", change.Kind.ToString().ToLowerInvariant()), ("path", Value.List(change.Path)),
        ];
        if (change.Before is { } before) entries.Add(("before", before));
        if (change.After is { } after) entries.Add(("after", after));
        return Value.Map([.. entries]);
    }

    private static Value Describe(Replica replica)
    {
        var shown = replica.Parts.SelectMany(state => state.Values.Keys);
        var fields = shown.Select(field => ((Value)$"{field.Component}.{field.Name}", replica.Get(field.Component, field.Name)!));
        var pose = replica.Position is { } at
            ? Value.Map(("x", at.X), ("y", at.Y), ("z", at.Z), ("facing", (int)Math.Round(at.Facing / Math.PI * 128)))
            : Value.Nil;
        return Value.Map(("id", Id(replica)), ("kind", replica.Kind), ("fields", Value.Map([.. fields])), ("pose", pose));
    }

    private static Value Id(Replica? replica) => replica is null ? Value.Nil : replica.Id.ToString();

    private static IEnumerable<Replica> Sorted(IEnumerable<Replica?> replicas) =>
        replicas.OfType<Replica>().Distinct().OrderBy(replica => replica.Id.ToString(), StringComparer.Ordinal);

    private Value Actual(string key) => key switch
    {
        "account" => Id(Client.Account),
        "player" => Id(Client.Player),
        "space" => Client.Space is { } space
            ? Value.Map(("name", space.Name), ("entity", space.Entity.ToString()), ("tick_hz", space.TickHz)) : Value.Nil,
        "view" => Value.List(Sorted(Client.Entities.Values).Select(Id)),
        "watched" => Value.List(Sorted(Client.Watched.Values).Select(Id)),
        "entities" => Value.List(Sorted([Client.Account, Client.Player, .. Client.Entities.Values, .. Client.Watched.Values])
            .Select(Describe)),
        "ping" => Ping(new Fields(ClientMessage.Ping(1, script.Connection.AckState)).Message(3)),
        _ when Singles.Contains(key) => caused.SingleOrDefault(each => each.Key == key).Value ?? Value.Nil,
        _ when Lists.Contains(key) || key == "changes" => Value.List(caused.Where(each => each.Key == key).Select(each => each.Value)),
        _ => throw new CheckFailedException($"this test does not know the key {key}"),
    };

    private static Value Ping(Fields ping)
    {
        var acks = ping.Messages(2).OrderBy(ack => ack.Number(1)).ThenBy(ack => ack.Hex(2), StringComparer.Ordinal)
            .Select(ack => Value.Map(("part", ack.Number(1)), ("entity", ack.Hex(2)), ("event", ack.Number(3))));
        return Value.Map(("turn", ping.Number(3)), ("welcomed", ping.Number(4) == 1), ("acks", Value.List(acks)));
    }

    private void Call(Value call)
    {
        if (call["wants_reply"].AsBool == true)
        {
            asked.Add((call["part"], call["number"], script.Game.Watch(Client.Call(call["name"].AsString!, call["args"]))));
        }
        else Client.Send(call["name"].AsString!, call["args"]);
    }

    private void Reconnect(Value expected)
    {
        script.Break();
        caused.RemoveAll(each => each.Key == "close");
        var hello = new Fields(script.Connection.Hello).Message(1);
        Check.That(!hello.Has(3) && !hello.Has(6));
        var resume = hello.Message(5);
        var control = resume.Messages(3).Select(last =>
            Value.Map(("turn", last.Number(1)), ("entity", last.Hex(2)),
                ("stamp", last.Number(3).ToString(CultureInfo.InvariantCulture))));
        Check.Equal(expected, Value.Map(("token", resume.Hex(1)), ("attempt", resume.Number(2)),
            ("control", control.SingleOrDefault() ?? Value.Nil)));
    }
}
