#nullable enable

namespace Cellmesh.Wire
{
    using System;

    internal abstract class ServerMessage
    {
        /// <summary>Null for a message from a newer Cellmesh.</summary>
        public static ServerMessage? Read(ReadOnlyMemory<byte> bytes)
        {
            ServerMessage? body = null;
            for (var field = new ProtoReader(bytes); field.Next();)
            {
                body = field.Number switch
                {
                    1 => new Welcome(field.Message),
                    2 => new Frame(field.Message),
                    3 => new Pong(field.Message),
                    4 => new Close(field.Message),
                    5 => new Control(field.Message),
                    6 => new Queued(field.Message),
                    7 => new Notice(field.Message),
                    _ => body,
                };
            }
            return body;
        }
    }

    internal sealed class Welcome : ServerMessage
    {
        public readonly string GuestToken = "";
        public readonly EntityId Entity;
        public readonly byte[] ResumeToken = Array.Empty<byte>();
        public readonly ulong ServerMicros;
        public readonly uint CallsPerSecond;

        public Welcome(ProtoReader field)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (field.Next())
            {
                if (field.Number == 3) GuestToken = field.String;
                else if (field.Number == 4) entity = field.Bytes;
                else if (field.Number == 5) ResumeToken = field.Bytes.ToArray();
                else if (field.Number == 6) ServerMicros = field.UInt64;
                else if (field.Number == 7) CallsPerSecond = field.UInt32;
            }
            Entity = EntityId.Read(entity.Span);
        }
    }

    internal sealed class Pong : ServerMessage
    {
        public readonly ulong Nonce;
        public readonly ulong ServerMicros;

        public Pong(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Nonce = field.UInt64;
                else if (field.Number == 2) ServerMicros = field.UInt64;
            }
        }
    }

    internal sealed class Close : ServerMessage
    {
        public readonly string Code = "";
        public readonly string Reason = "";

        public Close(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Code = field.String;
                else if (field.Number == 2) Reason = field.String;
            }
        }
    }

    internal sealed class Control : ServerMessage
    {
        public readonly uint Turn;
        public readonly EntityId Entity;
        public readonly ulong Stamp;

        public Control(ProtoReader field)
        {
            var entity = ReadOnlyMemory<byte>.Empty;
            while (field.Next())
            {
                if (field.Number == 1) Turn = field.UInt32;
                else if (field.Number == 2) entity = field.Bytes;
                else if (field.Number == 3) Stamp = field.UInt64;
            }
            Entity = EntityId.Read(entity.Span);
        }
    }

    internal sealed class Queued : ServerMessage
    {
        public readonly uint Position;

        public Queued(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Position = field.UInt32;
            }
        }
    }

    internal sealed class Notice : ServerMessage
    {
        public readonly string Text = "";

        public Notice(ProtoReader field)
        {
            while (field.Next())
            {
                if (field.Number == 1) Text = field.String;
            }
        }
    }
}
