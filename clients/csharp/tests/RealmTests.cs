using System.Text.Json.Nodes;
using Realm;

namespace Cellmesh.Tests;

/// <summary>One player's day in realm, with generated types and a real server.</summary>
internal sealed class RealmTests : IDisposable
{
    private readonly Server server;
    private readonly Proxy proxy;
    private readonly Game game;
    private readonly List<Task<Tag>> replies = [];
    private readonly List<Tag> asked = [];
    private readonly List<Tag> relayed = [];
    private ulong rounds;

    private RealmTests(Server server, string transport)
    {
        this.server = server;
        proxy = new Proxy(server.Url(transport));
        game = Game.LogIn(proxy.Url);
        Client.OnEchoed(call =>
        {
            game.Note("echoed");
            relayed.Add(call.Tag);
        });
    }

    private Client Client => game.Client;
    private Replica Hero => Client.Player!;

    public static IEnumerable<Test> All(Server server) => [Day(server, "websocket", "Wes"), Day(server, "tcp", "Tess")];

    public void Dispose()
    {
        game.Dispose();
        proxy.Dispose();
    }

    private static Test Day(Server server, string transport, string name) => new($"realm: a move and a resume over {transport}", () =>
    {
        using var day = new RealmTests(server, transport);
        day.Arrive(name);
        day.BeRefused();
        day.KeepTime();
        day.Walk();
        day.FoundAGuild(name);
        day.EchoThroughAMove();
        day.EchoThroughAResume();
        day.Retire();
        day.HearFromAnOperator();
    });

    private void Arrive(string name)
    {
        Check.Equal(Kinds.Account, Client.Player?.Kind);
        var hero = game.Ask(new CreateHero { Name = name, Hue = 120 });
        game.Until(() => Client.Account!.GetRoster()!.Heroes.ContainsKey(hero));
        Check.That(game.Heard.Contains("Added Roster.heroes"));
        game.Ask(new Play { Hero = hero });
        game.Until(() => Client.Entities.ContainsKey(hero) && Hero.GetPurse() is not null && Hero.GetLook()!.Name.Length > 0);
        Check.Same(["ready Account", "ready Hero"], game.Heard.Where(what => what.StartsWith("ready", StringComparison.Ordinal)));
        Check.That(game.Heard.Contains("space meadow") && game.Heard.Contains("entered Hero"));
        Check.Equal(new Look { Name = name, Hue = 120 }, Hero.GetLook());
        Check.That(Client.Entities[Client.Space!.Entity].GetTerrain()!.Rows.Count > 0);
        Check.Equal(null, Hero.GetTerrain());
    }

    private void BeRefused()
    {
        var code = Check.Throws<RefusalException>(() => game.Ask(new Drink { Item = 9999 })).Code;
        Client.Send(new Drink { Item = 9999 });
        game.Until(() => game.Heard.Contains($"refused {code}"));
    }

    private void KeepTime()
    {
        game.Until(() => Client.RoundTrip is not null);
        var before = DateTimeOffset.UtcNow;
        var server = Client.ServerTime;
        var after = DateTimeOffset.UtcNow;
        // The server has this machine's clock, and the estimate is off by at most half a round trip.
        var slack = Client.RoundTrip!.Value + TimeSpan.FromMilliseconds(50);
        Check.That(server > before - slack && server < after + slack, $"{server:O} is near {before:O}");
    }

    private void Walk()
    {
        var start = Hero.Position!.Value;
        var sent = new HashSet<float>();
        var drawn = new List<float>();
        game.Ask(new WalkTo { X = start.X + 2, Z = start.Z });
        game.Until(() =>
        {
            sent.Add(Hero.Position!.Value.X);
            drawn.Add(Hero.SmoothPosition!.Value.X);
            Check.That(drawn[^1] <= Hero.Position!.Value.X);
            return Math.Abs(drawn[^1] - (start.X + 2)) < 0.05;
        });
        Check.Same(drawn.Order(), drawn);
        Check.That(drawn.Any(x => !sent.Contains(x) && x > start.X), "it was drawn between two frames");
    }

    private void FoundAGuild(string name)
    {
        game.Ask(new FoundGuild { Name = $"{name}ians" });
        game.Until(() => game.Heard.Contains("watch Guild"));
        Check.Equal(Hero.Id, Client.Watched.Values.Single().GetCharter()!.Leader);
    }

    /// <summary>A reply shows that a call ran, and a relay, which comes back as a server's call, how often.</summary>
    private void Echo()
    {
        rounds++;
        var ofBase = new Tag { Way = 0, Number = rounds };
        var ofCell = new Tag { Way = 1, Number = rounds };
        asked.AddRange([ofBase, ofCell]);
        replies.Add(game.Watch(Client.Call(new EchoBase { Tag = ofBase })));
        replies.Add(game.Watch(Client.Call(new EchoCell { Tag = ofCell })));
        Client.Send(new RelayFromBase { Tag = ofBase });
        Client.Send(new RelayFromCell { Tag = ofCell });
    }

    private void EchoAndCheckAll()
    {
        Echo();
        game.Until(() => replies.All(reply => reply.IsCompleted) && relayed.Count(tag => tag.Number == rounds) >= 2);
        Check.Same(asked, replies.Select(reply => reply.Result));
        Check.Same(asked.OrderBy(tag => tag.Way), relayed.OrderBy(tag => tag.Way));
    }

    private string PodOfTheMeadow()
    {
        var shards = JsonNode.Parse(game.During(server.Ctl("shards", "--json"))).Items();
        return (string)shards.Single(shard => (string?)shard["name"] == "cell/meadow")["owner"]!;
    }

    private void EchoThroughAMove()
    {
        var pod = PodOfTheMeadow();
        var hero = Hero;
        game.Heard.Clear();
        var move = server.Ctl("move", "cell/meadow");
        do EchoAndCheckAll();
        while (!move.IsCompleted);
        game.During(move);
        do EchoAndCheckAll();
        while (PodOfTheMeadow() == pod);
        EchoAndCheckAll();
        Check.That(Hero == hero && !game.Heard.Contains("left Hero") && !game.Heard.Contains("resumed"));
    }

    private void EchoThroughAResume()
    {
        var hero = Hero;
        var token = Client.GuestToken;
        game.Heard.Clear();
        proxy.LoseWhatTheGateSends();
        Echo();
        // The gate takes calls in order, so it has passed the echo on once this has run.
        Client.Send(new CreateHero { Name = $"{hero.GetLook()!.Name}son" });
        Check.Eventually(() =>
            game.During(server.Ctl("entity", Client.Account!.Id.ToString())).Contains($"{hero.GetLook()!.Name}son"));
        proxy.LoseWhatTheClientSends();
        Echo();
        game.Until(() => proxy.BytesLostToGate > 0);
        Check.That(replies.TakeLast(4).All(reply => !reply.IsCompleted));
        proxy.Cut();
        game.Until(() => !Client.IsConnected);
        EchoAndCheckAll();

        game.Until(() => Client.Watched.Count == 1 && Client.Account!.GetRoster()!.Heroes.Count == 2);
        string[] story = ["interrupted connection_lost", "resumed", "unwatch Guild", "left Hero", "space meadow", "entered Hero"];
        Check.Same(story, game.Heard.Where(story.Contains).Distinct());
        Check.That(Hero == hero && Client.GuestToken == token && !game.Heard.Contains("ready Hero")
            && !game.Heard.Any(what => what.StartsWith("refused", StringComparison.Ordinal)));
    }

    private void Retire()
    {
        game.Ask(new Retire());
        game.Until(() => game.Heard.Contains("ready Account"));
        Check.That(Client.Player == Client.Account && Client.Space is null && Client.Entities.Count == 0);
    }

    private void HearFromAnOperator()
    {
        game.During(server.Ctl("broadcast", "Tea at four"));
        game.Until(() => game.Heard.Contains("notice Tea at four"));
        game.During(server.Ctl("kick", Client.Account!.Id.ToString(), "--reason", "Bedtime"));
        game.Until(() => game.End is not null);
        Check.Equal(("kicked", "Bedtime"), (game.End!.Code, game.End.Message));
    }
}
