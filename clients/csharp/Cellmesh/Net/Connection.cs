#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using System.IO;
    using System.Threading;
    using System.Threading.Tasks;
    using Cellmesh.Wire;

    /// <summary>The only part of the SDK that runs on other threads. It queues bytes both ways, and pings.</summary>
    internal sealed class Connection : IConnection
    {
        public const int MessageBytesMax = 32 << 20;

        /// <summary>Beyond this the connection is dropped, and the resume brings the state afresh in place of its history.</summary>
        private const int UnreadBytesMax = 32 << 20;
        private const int MessageOverheadBytes = 64;

        /// <summary>Long enough to load a scene. A game that hangs must not keep its player in the world for ever.</summary>
        private const long UnpolledMicrosMax = 60_000_000;

        /// <summary>A gate answers each ping by itself. Counting beats, not time, spares it the blame for a suspended process.</summary>
        private const int SilentBeatsMax = 8;

        private readonly object guard = new object();
        private readonly Queue<(byte[], long)> unread = new Queue<(byte[], long)>();

        /// <summary>The limit on unconfirmed calls bounds it.</summary>
        private readonly Queue<byte[]> unsent = new Queue<byte[]>();
        private readonly CancellationTokenSource ended = new CancellationTokenSource();
        private readonly Gate gate;
        private readonly Func<long> now;
        private readonly Timer heart;
        private TaskCompletionSource<bool>? idleWriter;
        private Receipt receipt = Receipt.BeforeWelcome;
        private ClosedException? loss;
        private bool isOpen;
        private bool isPingDue;
        private int unreadBytes;
        private int silentBeats;
        private long polledAtMicros;

        public Connection(Gate gate, byte[] hello, Func<long> now, TimeSpan beat)
        {
            (this.gate, this.now, polledAtMicros) = (gate, now, now());
            unsent.Enqueue(hello);
            heart = new Timer(_ => Beat(), null, beat, beat);
            _ = Task.Run(Run);
        }

        public ClosedException? Take(Queue<(byte[] Bytes, long ArrivalMicros)> messages)
        {
            lock (guard)
            {
                while (unread.TryDequeue(out var message)) messages.Enqueue(message);
                (unreadBytes, polledAtMicros) = (0, now());
                return loss;
            }
        }

        public void Send(byte[] message)
        {
            lock (guard)
            {
                unsent.Enqueue(message);
                idleWriter?.TrySetResult(true);
            }
        }

        public void Acknowledge(Receipt receipt)
        {
            lock (guard)
            {
                if (receipt.Welcomed && !this.receipt.Welcomed) PingSoon();
                this.receipt = receipt;
            }
        }

        public void Dispose() => Lose(new ClosedException("closed", "The client closed the connection."));

        private async Task Run()
        {
            try
            {
                using var transport = await gate.Connect(ended.Token).ConfigureAwait(false);
                // Not every platform lets a token interrupt a socket.
                using var interruption = ended.Token.Register(transport.Dispose);
                lock (guard)
                {
                    isOpen = true;
                    silentBeats = 0;
                }
                _ = Write(transport);
                while (await transport.Read(MessageBytesMax, ended.Token).ConfigureAwait(false) is byte[] message) Keep(message);
                Lose(Broken("the gate hung up"));
            }
            catch (InvalidDataException error)
            {
                Lose(Link.BadMessage(error));
            }
            catch (Exception error)
            {
                Lose(Broken(error.GetBaseException().Message, error));
            }
        }

        private async Task Write(ITransport transport)
        {
            try
            {
                while (true)
                {
                    var (message, work) = NextToWrite();
                    if (message is not null) await transport.Write(message, ended.Token).ConfigureAwait(false);
                    else if (work is not null) await work.ConfigureAwait(false);
                    else return;
                }
            }
            catch (Exception)
            {
                // The reader finds out too, and may first get the gate's own reason.
            }
        }

        private (byte[]? Message, Task? Work) NextToWrite()
        {
            lock (guard)
            {
                if (loss is not null) return (null, null);
                if (unsent.TryDequeue(out var message)) return (message, null);
                if (isPingDue)
                {
                    isPingDue = false;
                    return (ClientMessage.Ping((ulong)now(), receipt), null);
                }
                idleWriter = new TaskCompletionSource<bool>(TaskCreationOptions.RunContinuationsAsynchronously);
                return (null, idleWriter.Task);
            }
        }

        private void Keep(byte[] message)
        {
            lock (guard)
            {
                if (loss is not null) return;
                unread.Enqueue((message, now()));
                silentBeats = 0;
                unreadBytes += message.Length + MessageOverheadBytes;
                if (unreadBytes <= UnreadBytesMax) return;
            }
            Lose(new ClosedException("not_polled", "Over 32 MiB waited for Poll."));
        }

        private void Beat()
        {
            bool isSilent, isUnpolled;
            lock (guard)
            {
                (isSilent, isUnpolled) = (++silentBeats > SilentBeatsMax, now() - polledAtMicros > UnpolledMicrosMax);
                PingSoon();
            }
            if (isSilent) Lose(Broken("the gate does not answer"));
            else if (isUnpolled) Lose(new ClosedException("not_polled", "Poll was not called for a minute."));
        }

        private void PingSoon()
        {
            isPingDue = true;
            idleWriter?.TrySetResult(true);
        }

        private ClosedException Broken(string why, Exception? inner = null)
        {
            lock (guard)
            {
                return isOpen
                    ? new ClosedException("connection_lost", $"The connection was lost: {why}", inner)
                    : new ClosedException("unreachable", $"Cannot connect to {gate.Url.Authority}: {why}", inner);
            }
        }

        private void Lose(ClosedException cause)
        {
            lock (guard)
            {
                if (loss is not null) return;
                loss = cause;
                idleWriter?.TrySetResult(true);
            }
            heart.Dispose();
            ended.Cancel();
        }
    }
}
