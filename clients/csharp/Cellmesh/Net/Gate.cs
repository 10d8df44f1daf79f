#nullable enable

namespace Cellmesh.Net
{
    using System;
    using System.Collections.Generic;
    using System.Linq;
    using System.Net.Security;
    using System.Security.Cryptography.X509Certificates;
    using System.Threading;
    using System.Threading.Tasks;

    /// <summary>Where a client connects, and whom it believes to be there.</summary>
    internal sealed class Gate
    {
        private readonly byte[]? trusted;

        public Gate(string url, X509Certificate? trustedCertificate)
        {
            if (!Uri.TryCreate(url, UriKind.Absolute, out var parsed) || parsed.Scheme is not ("ws" or "wss" or "tcp" or "tls")
                || parsed.Port < 0)
            {
                throw new ArgumentException("A gate's URL is ws://HOST/ws, wss://HOST/ws, tcp://HOST:PORT or tls://HOST:PORT.",
                    nameof(url));
            }
            (Url, trusted) = (parsed, trustedCertificate?.GetRawCertData());
        }

        public Uri Url { get; }

        /// <summary>Null leaves the platform's own checks alone.</summary>
        public RemoteCertificateValidationCallback? CertificateCheck => trusted is null ? null : Trusts;

        /// <summary>How long an attempt may take before a further one joins it. A TLS handshake needs more round trips.</summary>
        private TimeSpan Stagger => TimeSpan.FromMilliseconds(Url.Scheme is "wss" or "tls" ? 500 : 250);

        /// <summary>
        /// Starts one attempt after another, takes the first that opens or fails, and closes the rest. A load balancer goes on
        /// sending connections to a gate whose node has vanished, and those hang. Earlier attempts go on, for a slow link's sake.
        /// </summary>
        public async Task<ITransport> Connect(CancellationToken cancel)
        {
            var attempts = new Dictionary<Task, ITransport>();
            try
            {
                while (true)
                {
                    cancel.ThrowIfCancellationRequested();
                    var transport = NewTransport();
                    attempts.Add(transport.Open(), transport);

                    var pause = Task.Delay(Stagger, cancel);
                    var first = await Task.WhenAny(attempts.Keys.Append(pause)).ConfigureAwait(false);
                    if (first == pause) continue;

                    await first.ConfigureAwait(false);
                    attempts.Remove(first, out var winner);
                    return winner;
                }
            }
            finally
            {
                foreach (var (opening, loser) in attempts) Abandon(opening, loser);
            }
        }

        private static void Abandon(Task opening, ITransport transport)
        {
            transport.Dispose();
            // Disposal fails the task, and a game may log each exception that nobody has looked at.
            _ = opening.ContinueWith(task => task.Exception, TaskScheduler.Default);
        }

        private ITransport NewTransport() => Url.Scheme is "ws" or "wss" ? new WebSocketTransport(this) : new TcpTransport(this);

        private bool Trusts(object sender, X509Certificate? shown, X509Chain? chain, SslPolicyErrors errors) =>
            errors == SslPolicyErrors.None || (shown is not null && shown.GetRawCertData().AsSpan().SequenceEqual(trusted));
    }
}
